"""The rules of detect-secrets. They are slow to import, so only a harvest's screen asks them, beside our own."""

import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from harness.base import notices
from harness.base.installing import install_command
from harness.base.secret_patterns import is_token_like

# Its rules for issuers' tokens. Those for keywords and entropy are made for code, and take ids and words from prose.
_PLUGINS = {
    "artifactory": "ArtifactoryDetector",
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "cloudant": "CloudantDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "ibm_cloud_iam": "IbmCloudIamDetector",
    "ibm_cos_hmac": "IbmCosHmacDetector",
    "mailchimp": "MailchimpDetector",
    "openai": "OpenAIDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "softlayer": "SoftlayerDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
    "twilio": "TwilioKeyDetector",
}
# The rules are slow, and each needs a long run of these, so they see only what stands around one.
_RUN = re.compile(r"[\w+/=.:-]{24,1200}+", re.ASCII)
_AROUND = 60


def secrets_by_rules(text: str) -> set[str]:
    """Only its patterns are run. Its scanner could send what it finds to the issuer, to verify it."""
    pieces = {text[max(0, run.start() - _AROUND) : run.end() + 2] for run in _RUN.finditer(text)}
    matches = (match for piece in pieces for rule in _rules() for match in rule.finditer(piece))
    # A rule's group is either the token after its name, or only the token's prefix.
    found = (next((group for group in match.groups("") if len(group) >= 16), match[0]) for match in matches)
    values = (value.strip('"=: \t\n') for value in found)
    # Twilio's AC... only names an account.
    return {value for value in values if is_token_like(value) and not value.startswith("AC")}


@cache
def _rules() -> list[re.Pattern[str]]:
    if not find_spec("detect_secrets"):
        mend = install_command("detect-secrets")
        notices.warn(f"detect-secrets is missing, so fewer tokens are recognised. Run `{mend}`.")
        return []
    plugins = (getattr(import_module(f"detect_secrets.plugins.{module}"), name) for module, name in _PLUGINS.items())
    return [rule for plugin in plugins for rule in plugin.denylist]
