"""A scratch machine for real agent CLIs: an empty environment, a HOME, and the scripted model."""

import base64
import json
import os
import shutil
import threading
from pathlib import Path

import pytest

from tests.support.scripted_model import Plan, ScriptedModel, history

CLIS = Path(__file__).parents[2] / ".cache" / "agents" / "node_modules" / ".bin"
REAL_AGENTS = ("claude", "codex", "opencode")

CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false  # offline, it would spend seconds on exiting

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


# The same provider, reached with the login in CODEX_HOME.
CODEX_LOGIN_CONFIG = """\
chatgpt_base_url = "{url}/backend-api"
features.apps = false
""" + CODEX_CONFIG.replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true")


def write_login(kind, directory, token):
    if kind == "claude":
        login = {"accessToken": token, "refreshToken": token, "expiresAt": 4_000_000_000_000}
        login |= {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
        Path(directory, ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
        return
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": token}
    claims = json.dumps({"email": f"{token}@example.com", "https://api.openai.com/auth": account})
    identity = f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.x"
    tokens = dict.fromkeys(("access_token", "refresh_token", "account_id"), token)
    login = {"tokens": tokens | {"id_token": identity}, "last_refresh": "2099-01-01T00:00:00Z"}
    Path(directory, "auth.json").write_text(json.dumps(login | {"auth_mode": "chatgpt"}))


def claude_config(work):
    """Past the TUI's first-run questions, which cannot be answered without the network."""
    return {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {str(work): {"hasTrustDialogAccepted": True}},
    }


def opencode_config(url):
    model = {
        "limit": {"context": 100000, "output": 4000},
        "modalities": {"input": ["text", "image"], "output": ["text"]},
    }
    return {
        "model": "scripted/m",
        "autoupdate": False,
        "provider": {
            "scripted": {
                "npm": "@ai-sdk/openai-compatible",
                "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
                "models": dict.fromkeys(("m", "other"), model),
            }
        },
    }


class Rig:
    def __init__(self, root):
        self.root = root
        self.home, self.work, self.bin = root / "home", root / "work", root / "bin"
        self.claude_home, self.codex_home = self.home / ".claude", self.home / ".codex"
        self.opencode_home = self.home / ".config" / "opencode"
        for directory in (self.work, self.bin, self.claude_home, self.codex_home, root / "tmp"):
            directory.mkdir(parents=True)
        self.opencode_home.mkdir(parents=True)

        self.model = ScriptedModel(log=root / "model.jsonl")
        threading.Thread(target=self.model.serve_forever, args=(0.02,), daemon=True).start()
        url = self.model.url
        (self.claude_home / ".claude.json").write_text(json.dumps(claude_config(self.work)))
        (self.codex_home / "config.toml").write_text(CODEX_CONFIG.format(url=url))
        (self.opencode_home / "opencode.json").write_text(json.dumps(opencode_config(url)))
        self.env = {
            # The scratch bin comes first, so that only pinned copies ever run.
            "PATH": f"{self.bin}:{os.defpath}",
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "LANG": "C.UTF-8",
            "CLAUDE_CONFIG_DIR": str(self.claude_home),
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "1",
            "ENABLE_TOOL_SEARCH": "false",
            "CODEX_HOME": str(self.codex_home),
            "SCRIPTED_KEY": "dummy",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",  # opencode installs packages of its own as it starts
        }

    def install(self, agent):
        """Put the pinned copy of an agent on the scratch PATH, and return its path."""
        if not (CLIS / agent).exists():
            pytest.skip(f"{agent} is not installed: scripts/test fetches it when npm is there")
        for name, target in ((agent, CLIS / agent), ("node", shutil.which("node"))):
            if not (self.bin / name).exists():
                (self.bin / name).symlink_to(target)
        return str(self.bin / agent)

    def subscribe(self, kind, token, used=0, resets=None, directory=None):
        """Sign an agent in to a plan, as its browser login would. Returns the plan, to change."""
        (self.codex_home / "config.toml").write_text(CODEX_LOGIN_CONFIG.format(url=self.model.url))
        write_login(kind, directory or self.home / f".{kind}", token)
        return self.model.plans.setdefault(token, Plan(used, resets))

    def asked(self):
        """The credential and the newest user text of each request for a turn, oldest first."""
        logged = map(json.loads, self.model.log.read_text().splitlines())
        told = ((one["credential"], list(history(one["body"]))) for one in logged)
        return [(credential, texts[-1][1].strip()) for credential, texts in told if texts]

    def requests(self):
        """The body of every request that the model got, oldest first."""
        lines = self.model.log.read_text().splitlines() if self.model.log.exists() else []
        return [json.loads(line)["body"] for line in lines]

    def heard(self):
        """All user and tool text in the longest conversation that the model was shown."""
        shown = ([text for _, text in history(body)] for body in reversed(self.requests()))
        return "\n".join(max(shown, key=len))

    def close(self):
        self.model.shutdown()
        self.model.server_close()
