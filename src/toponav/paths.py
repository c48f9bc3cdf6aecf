"""Where the shipped profiles, worlds and policy are."""

from pathlib import Path

from toponav.errors import InputError


def shipped(folder: str) -> Path:
    """Return `config`, `worlds` or `policies`, from a checkout or from this package's prefix."""
    package = Path(__file__).resolve().parent
    if (package.parents[1] / "package.xml").is_file():
        return package.parents[1] / folder
    for prefix in package.parents:
        if (share := prefix / "share" / "toponav" / folder).is_dir():
            return share
    raise InputError(f"no folder above {package} holds share/toponav/{folder}; reinstall toponav")


def shipped_by_name(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped(folder).glob("*.yaml"))}
