"""Where a tuned model goes. It appears whole or not at all, and replaces nothing unless told to."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from needle_core.engine.formats.checkpoint import QUANTIZED_FILE
from needle_core.engine.hub.store import calibration_beside
from needle_core.types.errors import InputError, ModelError


def check_place(output: Path, is_archive: bool, overwrite: bool) -> None:
    """Refuse an output of the wrong kind, or one that would cost the user a file."""
    if is_archive != (output.suffix == ".cact") or (output.exists() and is_archive == output.is_dir()):
        kind = "Needle is a .cact file" if is_archive else "Llama-architecture model is a folder"
        raise InputError(f"A tuned {kind}, so it cannot be written to {output}.")
    if output.is_dir() and any(output.iterdir()) and not (output / QUANTIZED_FILE).exists():
        raise InputError(f"{output} holds files that are not a tuned model. Choose a new or empty folder.")
    for path in (output, calibration_beside(output)) if is_archive else (output / QUANTIZED_FILE,):
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another output, or allow overwrite.")


@contextmanager
def staged(output: Path, is_archive: bool, overwrite: bool) -> Iterator[Path]:
    """Yield a path to build the model at, and move it and its calibration to `output` if all goes well."""
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=output.parent, prefix=".partial-") as folder:
            yield (draft := Path(folder, output.name))
            check_place(output, is_archive, overwrite)
            if not is_archive and not output.exists():
                draft.rename(output)
                return
            source, target = (draft.parent, output.parent) if is_archive else (draft, output)
            # The weights go last: they are what marks a model as whole.
            for file in sorted(source.iterdir(), key=lambda file: file.name in (output.name, QUANTIZED_FILE)):
                file.replace(target / file.name)
    except OSError as error:
        raise ModelError(f"Could not write {output}: {error.strerror}.") from error
