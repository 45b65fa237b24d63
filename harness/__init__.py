"""Memory for AI agents that you can audit. The API is imported on first use, so that the command starts quickly."""

__version__ = "0.2.0"
__all__ = ["Instance", "Soul", "SoulError", "Workspace", "harvest"]

TYPE_CHECKING = False  # Spares the import of `typing`.
if TYPE_CHECKING:
    from harness.api import Instance, Soul, Workspace, harvest
    from harness.base.errors import SoulError
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        module = "harness.base.errors" if name == "SoulError" else "harness.api"
        return getattr(__import__(module, fromlist=[name]), name)
