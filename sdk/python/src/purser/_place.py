"""What a server elsewhere cannot read from this disk. A private one looks for itself."""

import os
from pathlib import Path

from purser._errors import PurserError
from purser._json import Json

_MAX_POLICY = 1 << 20


def project_of(cwd: str) -> str:
    """Return the repository that holds `cwd`, or else `cwd`. A home, or above, is no project."""
    home = Path(os.path.expanduser("~"))
    narrow = [at for at in (Path(cwd), *Path(cwd).parents[:-1]) if not home.is_relative_to(at)]
    return str(next((at for at in narrow if os.path.lexists(at / ".git")), (narrow and cwd) or ""))


def describe(project: str) -> Json:
    home = os.path.expanduser("~")
    own = os.path.abspath(os.environ.get("PURSER_HOME") or os.path.join(home, ".purser"))
    place = {"project": project, "home": home, "gate": [own]}
    path = os.path.join(project, ".purser", "policy.yaml")
    if project and os.path.exists(path):
        try:
            if not os.path.isfile(path) or os.path.getsize(path) > _MAX_POLICY:
                raise OSError("it is no file of at most 1 MiB")
            place["project_policy"] = Path(path).read_bytes().decode()
        except (OSError, UnicodeError) as error:
            raise PurserError(f"the policy {path} cannot be read: {error}") from None
    return place
