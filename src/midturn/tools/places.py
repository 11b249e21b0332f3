"""The places that are secret, or that configure a program which runs outside the sandbox."""

# In any folder.
AGENT_CONFIG = (
    ".midturn",
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".mcp.json",
    ".opencode",
    ".pi",
    ".qwen",
    "opencode.json",
    "opencode.jsonc",
)

# The rest are in the user's home folder.
USER_CONFIG = (
    ".bash_login",
    ".bash_profile",
    ".bashrc",
    ".config/autostart",
    ".config/fish",
    ".config/git",
    ".config/opencode",
    ".config/systemd",
    ".gitconfig",
    ".profile",
    ".zprofile",
    ".zshenv",
    ".zshrc",
)

MODEL_KEYS = (
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/.env",
    ".gemini/oauth_creds.json",
    ".local/share/opencode/auth.json",
    ".pi/agent/auth.json",
    ".qwen/oauth_creds.json",
)

CREDENTIALS = (
    ".aws",
    ".azure",
    ".cache/huggingface/token",
    ".cargo/credentials.toml",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    "Library/Keychains",
)
