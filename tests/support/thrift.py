"""Sparing real agents the start-up work that no test is about. It more than halves opencode's."""

import json

ENVIRONMENT = {
    # Claude Code and opencode run on Bun, and a test is over before optimised code or huge pages
    # have paid for themselves.
    "BUN_JSC_useDFGJIT": "0",
    "BUN_JSC_thresholdForJITAfterWarmUp": "3000",
    "MIMALLOC_ALLOW_THP": "0",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",  # they sign in to providers
    "OPENCODE_DISABLE_FFF": "1",  # an index for its file picker
}


def spare(rig):
    # Else opencode goes through its catalogue of every provider's models, several times.
    (models := rig.home / "models.json").write_text("{}")
    rig.env |= ENVIRONMENT | {"OPENCODE_MODELS_PATH": str(models)}

    # Else it loads npm, to install a library for plugins that Roost's does not use.
    (rig.opencode_home / "node_modules").mkdir()
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (rig.opencode_home / "package-lock.json").write_text(json.dumps(lock))
