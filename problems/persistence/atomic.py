"""Writing files so that each appears whole or not at all."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file under a temporary name, and only then give each its own.

    A symbolic link stays one, and the file that it points to is replaced.
    """
    contents = {Path(os.path.realpath(path)): content for path, content in contents.items()}
    for path in contents:
        if not path.parent.is_dir():
            raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
        if path.exists() and not path.is_file():
            raise FileExistsError(f"Cannot write {path}: it exists and is not a file.")
    drafts = {path: path.with_name(f".{secrets.token_hex(8)}.part") for path in contents}
    try:
        for path, draft in drafts.items():
            with draft.open("xb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
