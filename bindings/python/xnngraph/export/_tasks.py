"""Which task a checkpoint is for."""

import re
from collections.abc import Callable
from typing import Any

import transformers

from ._embedding import Embedding
from ._generation import Generation, Translation
from ._image import ImageLabels
from ._job import Job, find_file, refuse
from ._speech import Ctc, Whisper

Test = Callable[[Any, str], object]


def _is_in(mapping: Any) -> Test:
    return lambda config, source: type(config) in mapping


# A pattern for the end of the checkpoint's class name, a further test, and the job. The first row that fits is taken.
TASKS: list[tuple[str, Test, type[Job]]] = [
    ("Model|ForMaskedLM|ForCausalLM", lambda config, source: find_file(source, "modules.json"), Embedding),
    ("ForCTC", _is_in(transformers.MODEL_FOR_CTC_MAPPING), Ctc),
    (r"ForImageClassification\w*|^", _is_in(transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING), ImageLabels),
    ("ForConditionalGeneration|^", _is_in(transformers.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING), Whisper),
    ("ForConditionalGeneration|Model|^", lambda config, source: config.is_encoder_decoder, Translation),
    ("ForCausalLM|ForConditionalGeneration|LMHeadModel|^", lambda config, source: True, Generation),
    ("Model|ForMaskedLM|ForPreTraining", _is_in(transformers.MODEL_FOR_TEXT_ENCODING_MAPPING), Embedding),
]


def load(source: str, context: int | None) -> Job:
    config = transformers.AutoConfig.from_pretrained(source)
    name = (config.architectures or [""])[0]
    for pattern, test, job in TASKS:
        if re.search(f"({pattern})$", name) and test(config, source):
            return job(source, context)
    refuse(
        f"{source} is a {name}, and the tasks are generating text, transcribing speech, embedding text and labelling "
        "images; for another, use torch.export and `xnngraph lower`"
    )
