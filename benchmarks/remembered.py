"""Keep raw answers on disk, so that a change to the gates can be measured without running the model again."""

import hashlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from needle_core.decoding import answering
from needle_core.decoding.decoder import Job, decode
from needle_core.decoding.tape import Feeding
from needle_core.engine.files import write_atomically
from needle_core.models.model import Model
from needle_core.types.answer import Answer


@contextmanager
def remembered_answers(folder: Path) -> Iterator[None]:
    """Decode each prompt once for each model. Empty the folder after a change to the grammar or the decoder."""

    def recall(model: Model, job: Job) -> Feeding[Answer]:
        path = folder / hashlib.sha256(f"{model.digest} {job.key}".encode()).hexdigest()
        if not path.exists():
            write_atomically(path, pickle.dumps((yield from decode(model, job))))
        return Answer(**vars(pickle.loads(path.read_bytes())))

    with patch.object(answering, "decode", recall):
        yield
