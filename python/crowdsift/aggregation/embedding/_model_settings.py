"""Reads how sentence-transformers would run a model, and refuses what crowdsift cannot match."""

from dataclasses import dataclass
from typing import Any, NoReturn

from crowdsift.aggregation.embedding._model_files import MAKERS, ModelFiles
from crowdsift.errors import InputError

# Older versions save one flag for each mode.
_POOLING_FLAGS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}
_MODULES = (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
_ARCHITECTURES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
# These settings change the vectors unless they are empty or have this value.
_DEFAULTS = {
    "model_type": "SentenceTransformer",
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "processing_kwargs": None,
    "tokenizer_args": None,
    "processor_kwargs": None,
    "truncation_side": "right",
    "padding_side": "right",
}
# These number their positions from the padding token's id plus one.
_OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet")


@dataclass(frozen=True)
class ModelSettings:
    pooling: str
    normalizes: bool
    lowers: bool
    prompt: str
    most_tokens: int
    padding: int
    first_position: int
    # The length of a token's vector, if the model says, and how much of the result is kept.
    width: int | None
    kept_dimensions: int | None


def _refuse(files: ModelFiles, feature: str) -> NoReturn:
    raise InputError(
        f"{files} uses {feature}, which needs sentence-transformers: "
        "pass a SentenceTransformer as the encoder"
    )


def _pooling_mode(pooling: dict[str, Any]) -> str:
    flags = [key for key, on in pooling.items() if key.startswith("pooling_mode_") and on]
    modes = pooling.get("pooling_mode") or [_POOLING_FLAGS.get(key, key) for key in flags]
    return modes if isinstance(modes, str) else "+".join(modes) or "mean"


def read_settings(files: ModelFiles) -> ModelSettings:
    try:
        return _read(files)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"the settings of {files} are malformed: {error!r}") from None


def _read(files: ModelFiles) -> ModelSettings:
    """A model without `modules.json` gets the mean of its tokens' vectors."""
    config, modules = files.settings("config.json"), files.settings("modules.json")
    origin = str(config.get("_name_or_path", ""))
    if not modules and origin.startswith(MAKERS):
        # An export lacks the settings of the model that it was made from.
        export, files = files, ModelFiles(origin)
        if not (modules := files.settings("modules.json")):
            raise InputError(f"{export} needs modules.json and its companions from {origin}")
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    pooling, general, own = {}, {}, {}
    if modules:
        if kinds not in _MODULES or not modules[0]["type"].startswith("sentence_transformers."):
            _refuse(files, f"the modules {', '.join(kinds)}")
        if modules[0]["path"]:
            _refuse(files, f"the folder {modules[0]['path']}")
        if not (pooling := files.settings(name := f"{modules[1]['path']}/config.json")):
            raise InputError(f"{files} lacks {name}, which says how to pool its vectors")
        general = files.settings("config_sentence_transformers.json")
        own = files.settings(*(f"sentence_{it}_config.json" for it in _ARCHITECTURES))
    is_generative = (config.get("architectures") or [""])[0].endswith("ForCausalLM")
    if not modules and is_generative and config.get("is_causal", True):
        _refuse(files, "the pooling lasttoken")
    if (mode := _pooling_mode(pooling)) not in ("mean", "cls"):
        _refuse(files, f"the pooling {mode}")
    tokenizer = files.settings("tokenizer_config.json")
    sides = {name: it for name, it in tokenizer.items() if name.endswith("_side")}
    for name, value in (sides | general | own).items():
        if name in _DEFAULTS and value and value != _DEFAULTS[name]:
            _refuse(files, f"{name}={value!r}")
    prompt = general["prompts"][key] if (key := general.get("default_prompt_name")) else ""
    if prompt and not pooling.get("include_prompt", True):
        _refuse(files, "a prompt that is left out of the pooling")

    padding = config.get("pad_token_id") or 0
    first_position = padding + 1 if config.get("model_type") in _OFFSET_POSITIONS else 0
    positions = config.get("max_position_embeddings", -1) - first_position
    # A tokenizer without a limit states a huge one.
    limits = [it for it in (tokenizer.get("model_max_length") or 0, positions) if 0 < it < 1e9]
    return ModelSettings(
        pooling=mode,
        normalizes="Normalize" in kinds,
        lowers=bool(own.get("do_lower_case")),
        prompt=prompt or "",
        most_tokens=int(own.get("max_seq_length") or min(limits, default=512)),
        padding=padding,
        first_position=first_position,
        width=pooling.get("embedding_dimension")
        or pooling.get("word_embedding_dimension")
        or config.get("hidden_size"),
        kept_dimensions=general.get("truncate_dim"),
    )
