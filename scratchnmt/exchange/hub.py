"""Finding a published model's files, in a folder or on the Hugging Face Hub. None is a pickle."""

import json
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from scratchnmt.backend import Array
from scratchnmt.errors import UserError, quoted
from scratchnmt.storage.layout import CONFIG, WEIGHTS, is_model_folder

log = logging.getLogger("scratchnmt")

INDEX, PICKLE = f"{WEIGHTS}.index.json", "pytorch_model.bin"
SMALL_FILES = [CONFIG, "*_config.json", "*vocab.json", "*.spm", "spiece.model", "README.md"]
CONVERTER = "SFconvertbot"
"""The Hub's own account, which offers safetensors for an old model in a pull request."""
FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class Repository:
    """The files of a model. From the Hub, the weights are fetched only when they are asked for."""

    def __init__(self, name: str) -> None:
        self.name, self.folder = name, Path(name).expanduser()
        self.is_local = self.folder.exists()
        if not self.is_local:
            if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
                raise UserError(
                    f"There is no folder {name}. Give one, or a name on the Hugging Face Hub, such "
                    "as google-t5/t5-small."
                )
            self.folder = download(name, SMALL_FILES)
        if is_model_folder(self.folder):
            raise UserError(f"{name} is a scratchnmt model already. Use it as it is.")
        if not self.folder.is_dir():
            raise UserError(f"{name} is a file. Name the folder that holds the model's {CONFIG}.")

    def origin(self) -> dict[str, str]:
        """Where the model is from. A folder's path is nobody else's business."""
        card = self.read("README.md").decode(errors="replace") if self.has("README.md") else ""
        licence = re.search(r"^license:[\s\"'-]*([\w.-]+)", card, re.MULTILINE)
        folder = self.folder.resolve()
        return {
            "name": folder.name if self.is_local else self.name,
            "revision": folder.name if folder.parent.name == "snapshots" else "unknown",
            "licence": licence[1] if licence else "unknown",
        }

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def read(self, file: str) -> bytes:
        if not self.has(file):
            raise UserError(f"{self.name} has no {file}, which importing needs.")
        return (self.folder / file).read_bytes()

    def settings(self, file: str, optional: bool = False) -> dict[str, Any]:
        if optional and not self.has(file):
            return {}
        try:
            return {**json.loads(self.read(file))}
        except (ValueError, TypeError, RecursionError) as error:
            raise UserError(f"{file} of {self.name} is damaged ({error}).") from None

    def tensors(self) -> dict[str, Array]:
        folder = self.folder if self.is_local else self.fetch_weights()
        files = [folder / WEIGHTS]
        if not files[0].exists():
            files = sorted(folder.glob("model-*-of-*.safetensors"))
        if not files:
            raise self.needs_converting()
        return {name: tensor for file in files for name, tensor in read_floats(file).items()}

    def fetch_weights(self) -> Path:
        from huggingface_hub import HfApi

        log.info("Fetching the weights of %s, unless they are cached.", self.name)
        patterns = [WEIGHTS, "model-*-of-*.safetensors"]
        folder = download(self.name, patterns)
        if not any(folder.glob("model*.safetensors")):
            try:
                offers = list(HfApi().get_repo_discussions(self.name, author=CONVERTER))
            except Exception as error:  # whose class depends on the Hub's HTTP library
                log.info("The Hub did not say whether it has converted weights (%s).", cause(error))
                offers = []
            for offer in [each for each in offers if each.git_reference][:1]:
                log.info("Using the weights that the Hub converted, in %s.", offer.git_reference)
                folder = download(self.name, patterns, offer.git_reference)
        return folder

    def needs_converting(self) -> UserError:
        if self.is_local and not any(self.folder.glob("pytorch_model*.bin")):
            return UserError(f"{self.name} has no {WEIGHTS}, which importing needs.")
        name = self.folder.as_posix() if self.is_local else self.name
        code = (
            "import sys, transformers as t; "
            "[k.from_pretrained(sys.argv[1]).save_pretrained('converted') "
            "for k in (t.AutoModelForSeq2SeqLM, t.AutoTokenizer)]"
        )
        return UserError(
            f"{self.name} has only {PICKLE}, a pickle, which scratchnmt never loads. "
            "Where torch and transformers are installed, run this and then import the folder "
            f'converted:\npython -c "{code}" {quoted(name)}'
        )


def cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def download(name: str, patterns: list[str], revision: str | None = None) -> Path:
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise UserError(
            f"There is no folder {name}, and fetching from the Hugging Face Hub needs its library. "
            "Install the extra `hub`, or run: pip install huggingface_hub"
        ) from None
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # whose class depends on the Hub's HTTP library
        raise UserError(
            f"There is no folder {name}, and the Hugging Face Hub did not give that model "
            f"({cause(error)}). Check the name and the network."
        ) from error


def read_floats(path: Path) -> dict[str, Array]:
    """The file's real tensors, as float32."""
    try:
        stored = safetensors.deserialize(path.read_bytes())  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is damaged or truncated ({error}). Fetch it again.") from None
    tensors = {}
    for name, each in stored:
        if each["dtype"] not in FLOATS:
            raise UserError(f"{name} in {path} is {each['dtype']}. Import the unquantised model.")
        values = np.frombuffer(each["data"], FLOATS[each["dtype"]])
        if each["dtype"] == "BF16":  # which is the upper half of a float32
            values = (values.astype(np.uint32) << 16).view(np.float32)
        tensors[name] = values.astype(np.float32, copy=False).reshape(each["shape"])
    return tensors
