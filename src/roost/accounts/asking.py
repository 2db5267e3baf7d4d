"""What an agent's own commands say of one login: who it is, its plugins and its limits. Blocks."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from roost import __version__
from roost.accounts import api, profiles
from roost.agents import accounts, choice
from roost.agents.signals import Window
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import line

PATIENCE = 20.0  # seconds; reading the limits takes a request to the vendor
WORDS = 200  # of an agent's complaint
AUTH = {"claude": ["auth"], "codex": []}  # what comes before `login` and `logout`
STATUS = {"claude": ["auth", "status"], "codex": ["login", "status"]}
OWN_PROVIDER = "logged out, which the provider in its config.toml may not mind"

_CLAUDE_PROBE = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--no-session-persistence", "--strict-mcp-config", '--settings={"disableAllHooks":true}'),
)


class Login:
    """One agent under one account. Raises NOT_FOUND if either is missing."""

    def __init__(
        self,
        home: Home,
        agent: choice.Agent,
        account: str | None,
        client: Mapping[str, str],
        cwd: str = "/",
    ) -> None:
        accounts.require_support(agent.name, agent.kind)
        self.agent, self.kind, self.account, self._cwd = agent, agent.kind, account, cwd
        self.label = accounts.label(agent.name, account)
        self.environment = accounts.environment(home, self.kind, account, agent.environment(client))
        self.files = accounts.files(self.kind, self.environment, cwd)

    def _argv(self, *arguments: str) -> list[str]:
        return [*self.agent.locate(self.environment, cwd=self._cwd), *arguments]

    def program(self, verb: str, arguments: list[str]) -> api.Program:
        return api.Program(self._argv(*AUTH[self.kind], verb, *arguments), self.environment)

    def status(self) -> api.SignIn:
        signed_in: bool | None
        try:
            signed_in, detail = self._status()
        except RoostError as error:
            signed_in = None
            detail = "not installed" if error.code is Code.NOT_FOUND else error.message
        shared = profiles.shared(self.files, self.kind) if self.account else []
        return api.SignIn(self.agent.name, signed_in, detail, str(self.files), shared)

    def _status(self) -> tuple[bool, str]:
        done = self._run(*STATUS[self.kind])
        if self.kind == "claude":
            said = self._parsed(done, dict)
            facts = (said.get(key) for key in ("email", "subscriptionType", "authMethod"))
            signed_in = bool(said.get("loggedIn"))
            return signed_in, ", ".join(
                map(str, filter(None, facts))
            ) if signed_in else "logged out"
        if not done.returncode:  # after a dash, it shows both ends of an API key
            said = done.stdout + done.stderr
            how = re.search(r"^(?:Logged in using |(?=API key))(.*?)(?: - |$)", said, re.M)
            return True, how[1] if how else "logged in"
        if _last_words(done) != "Not logged in":
            raise self._failure(_last_words(done))
        with suppress(OSError):
            settings = (self.files / "config.toml").read_text("latin-1")
            if re.search(r"""^model_provider\s*=\s*["'](?!openai["'])""", settings, re.M):
                return False, OWN_PROVIDER
        return False, "logged out"

    def plugins(self) -> list[api.Plugin]:
        done = self._run("plugin", "list", "--json")
        claude = self.kind == "claude"
        return [
            api.Plugin(
                self.agent.name,
                str(one.get("id") or one.get("pluginId")),
                str(one.get("version") or "").replace("unknown", ""),
                bool(one.get("enabled")),
            )
            for one in (
                self._parsed(done, list) if claude else self._parsed(done, dict)["installed"]
            )
        ]

    def limits(self) -> list[Window]:
        from roost.agents.claude import limits as claude
        from roost.agents.codex import limits as codex

        if self.kind == "claude":
            request = {"subtype": "get_usage", "skip_behaviors": True}
            asking = {"type": "control_request", "request_id": "limits", "request": request}
            said = self._converse(_CLAUDE_PROBE, [asking])["response"]
            found, why = claude.of_usage(said.get("response") or {}), said.get("error")
        else:
            client = {"clientInfo": {"name": "roost", "version": __version__}}
            hello = {"id": 0, "method": "initialize", "params": client}
            asking = {"id": "limits", "method": "account/rateLimits/read"}
            said = self._converse(("app-server",), [hello, {"method": "initialized"}, asking])
            found, why = (
                codex.of_read(said.get("result") or {}),
                said.get("error", {}).get("message"),
            )
        if not found:
            raise self._failure(why or "it knows no limits: it has no subscription, or no network")
        return found

    def _converse(self, arguments: tuple[str, ...], lines: list[Any]) -> Any:
        """The answer to the request that is named `limits`. Stdin has to stay open until then."""
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                self._argv(*arguments),
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=self.environment,
            )
        except OSError as error:
            raise self._failure(str(error)) from None
        assert process.stdin and process.stdout
        (timer := threading.Timer(PATIENCE, process.terminate)).start()
        with suppress(OSError), process:
            os.write(process.stdin.fileno(), "".join(f"{json.dumps(x)}\n" for x in lines).encode())
            for said in process.stdout:
                with suppress(ValueError, AttributeError):
                    answer = json.loads(said)
                    if "limits" in (answer.get("id"), answer.get("response", {}).get("request_id")):
                        timer.cancel()
                        process.terminate()
                        return answer
        timer.cancel()
        raise self._failure("it gave no answer about its limits")

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                self._argv(*arguments),
                cwd=self._cwd,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=PATIENCE,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise self._failure(str(error)) from None

    def _parsed(self, done: subprocess.CompletedProcess[str], shape: type) -> Any:
        with suppress(ValueError):
            if isinstance(said := json.loads(done.stdout), shape):
                return said
        raise self._failure(_last_words(done) or f"it exited with status {done.returncode}")

    def _failure(self, why: str) -> RoostError:
        return RoostError(Code.FAILED, f"{self.label}: {line(why, WORDS)}")


def _last_words(done: subprocess.CompletedProcess[str]) -> str:
    return (done.stdout + done.stderr).strip().rpartition("\n")[2]
