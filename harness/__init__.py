"""Memory for AI agents that you can audit. The API is imported on first use, so that the command starts quickly."""

import sys

__version__ = "0.1.0"
__all__ = ["Instance", "Soul", "SoulError", "Workspace", "harvest"]

TYPE_CHECKING = False  # Spares the import of `typing`.
if TYPE_CHECKING:
    from harness.api import Instance, Soul, Workspace, harvest
    from harness.base.errors import SoulError
else:
    _Module = type(sys)

    class _CallablePackage(_Module):
        """`harvest` names both the API's function and a subpackage, so the subpackage can be called."""

        def __call__(self, *args: object, **options: object) -> object:
            return _load("api").harvest(*args, **options)

    class _Package(_Module):
        def __getattr__(self, name: str) -> object:
            if name not in __all__:
                raise AttributeError(f"module 'harness' has no attribute {name!r}")
            return (
                _load(name)
                if name == "harvest"
                else getattr(_load("base.errors" if name == "SoulError" else "api"), name)
            )

        def __setattr__(self, name: str, value: object) -> None:
            if name == "harvest" and type(value) is _Module:
                value.__class__ = _CallablePackage
            super().__setattr__(name, value)

    def _load(name: str) -> object:
        __import__(f"harness.{name}")
        return sys.modules[f"harness.{name}"]

    sys.modules[__name__].__class__ = _Package
