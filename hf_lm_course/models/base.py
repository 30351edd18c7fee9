"""What the configs and the models of every family share."""

import numbers
import os
from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, get_args, get_origin

from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import cached_file

from .capabilities import Capabilities
from .edits import blueprint, has_hooks
from .parts import KNOWN_PARTS, Table, UsersPart, part_file, run_saved_part

FORMAT_VERSION = 1
HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
Keywords = Any  # the many options of transformers, which we only pass on


def _has_type(value: object, annotation: object) -> bool:
    if isinstance(annotation, UnionType):
        return any(_has_type(value, choice) for choice in get_args(annotation))
    alike = {int: numbers.Integral, bool: numbers.Integral, float: numbers.Real, list: (list, tuple)}
    expected = get_origin(annotation) or annotation
    return not isinstance(expected, type) or isinstance(value, alike.get(expected, expected))  # type: ignore[arg-type]


class CourseConfig(PreTrainedConfig):
    """The base of all configs. A subclass adds its fields, and checks them in `check`."""

    family: ClassVar[str]
    title: ClassVar[str]  # for the model card
    # Auto class -> "module.Class", so that every head loads with `trust_remote_code=True`.
    auto_classes: ClassVar[dict[str, str]] = {}
    part_tables: ClassVar[tuple[Table, ...]] = ()  # those in which its settings choose
    depth_fields: ClassVar[tuple[str, ...]] = ("num_hidden_layers",)  # those that count its layers
    _auto_class = "AutoConfig"

    format_version: int = FORMAT_VERSION
    vocab_size: int = 4096
    pad_token_id: int | None = 0  # these three are as in every tokenizer of ours
    bos_token_id: int | None = 2
    eos_token_id: int | list[int] | None = 3
    user_parts: dict[str, str] | None = None  # such as "norm:mine" -> the hash of its source

    def __post_init__(self, **kwargs: Keywords) -> None:
        self.check_types()
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"this model is saved in format {self.format_version}, and this version of "
                f"hf_lm_course reads up to format {FORMAT_VERSION}: upgrade hf_lm_course"
            )
        super().__post_init__(**kwargs)
        self.auto_map = dict(self.auto_classes)
        self.check()
        self.check_parts()

    def capabilities(self) -> Capabilities:
        return Capabilities()

    def check(self) -> None:
        """Fill in the derived fields, and raise a ValueError that names any impossible one."""
        self.require_positive("vocab_size")

    def check_types(self) -> None:
        inherited = {field.name for field in fields(PreTrainedConfig)}
        for field in fields(self):
            if field.name not in inherited and not _has_type(getattr(self, field.name), field.type):
                expected = getattr(field.type, "__name__", field.type)
                raise ValueError(f"{field.name} must be of type {expected}, not {getattr(self, field.name)!r}")

    def check_parts(self) -> None:
        """Each setting must name a part. For a user's part, record which version of it this is."""
        recorded = self.user_parts or {}
        chosen = {}
        for table in self.part_tables:
            key = table.key(self)
            name = getattr(self, table.setting)
            if key in recorded:
                chosen[key] = recorded[key]
            elif name in table.users:
                chosen[key] = table.remember(name)
            else:
                self.require_choice(table.setting, table)
        self.user_parts = chosen or None

    def require_positive(self, *names: str) -> None:
        for name in names:
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}")

    def require_at_most(self, name: str, limit: int) -> None:
        if getattr(self, name) > limit:
            raise ValueError(f"{name} must be at most {limit}, not {getattr(self, name)}")

    def require_fraction(self, name: str) -> None:
        if not 0 <= getattr(self, name) < 1:
            raise ValueError(f"{name} must be at least 0 and below 1, not {getattr(self, name)}")

    def require_choice(self, name: str, choices: Collection[str]) -> None:
        if getattr(self, name) not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")

    def require_multiple(self, name: str, of: str) -> None:
        if getattr(self, name) % getattr(self, of):
            raise ValueError(f"{name} ({getattr(self, name)}) must be a multiple of {of} ({getattr(self, of)})")

    def part_files(self) -> dict[str, str]:
        """For each of the user's parts, the file of a saved model that holds its source."""
        return {key: part_file(key.partition(":")[0]) for key in self.user_parts or {}}

    def run_saved_parts(self, location: str | os.PathLike[str], **hub_options: Keywords) -> None:
        """Run the code of the user's parts that a folder or a Hub repository holds. The caller must trust it."""
        hashes = {}
        for key, file in self.part_files().items():
            path = cached_file(location, file, **hub_options)
            hashes[key] = run_saved_part(Path(path).read_text(encoding="utf-8"), path)
        self.user_parts = hashes or None

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Keywords, **kwargs: Keywords) -> None:
        for key, digest in (self.user_parts or {}).items():
            if digest in KNOWN_PARTS:
                os.makedirs(save_directory, exist_ok=True)
                Path(save_directory, self.part_files()[key]).write_text(KNOWN_PARTS[digest].source, encoding="utf-8")
        super().save_pretrained(save_directory, *args, **kwargs)


class CourseModel(PreTrainedModel):
    """The base of all models. A subclass says in `initialize` how the weights of its modules start."""

    base_model_prefix = "model"

    def post_init(self) -> None:
        super().post_init()
        self.as_built = blueprint(self)

    def is_as_built(self) -> bool:
        """Whether the config tells all that this model does: no hook, no edited module, no user's part.

        A quick route bypasses `forward`, so it is taken only then.
        """
        if self.config.user_parts or not type(self).__module__.startswith(f"{__package__}."):
            return False
        return not has_hooks(self) and blueprint(self) == self.as_built

    def quick_step(self, cache: Any, length: int) -> Callable[[int, int], Tensor] | None:
        """A quicker way to go on with the one text in `cache`, up to `length` tokens, if there is any.

        It is a function from a token and its position to the next logits.
        """
        return None

    def initialize(self, module: nn.Module) -> None:
        """Give a module its starting weights, through `transformers.initialization`, which spares loaded ones."""
        super()._init_weights(module)

    def _init_weights(self, module: nn.Module) -> None:
        if not getattr(module, "initializes_itself", False):
            self.initialize(module)

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Keywords, **kwargs: Keywords
    ) -> PreTrainedModel:
        """As in transformers. With `trust_remote_code`, it first runs the user's parts that come with the model."""
        location = pretrained_model_name_or_path
        if kwargs.get("trust_remote_code"):
            hub_options = {name: kwargs[name] for name in HUB_OPTIONS if name in kwargs}
            config = kwargs.get("config")
            if not isinstance(config, CourseConfig):
                config = cls.config_class.from_pretrained(location, **hub_options)
            config.run_saved_parts(location, **hub_options)
        loaded = super().from_pretrained(location, *args, **kwargs)
        model = loaded[0] if kwargs.get("output_loading_info") else loaded
        for module in model.modules():
            if isinstance(module, UsersPart):
                module.restore_unsaved()
        return loaded
