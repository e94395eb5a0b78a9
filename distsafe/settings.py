"""Checked settings of algorithms, scenarios and sweeps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from distsafe.errors import InputError, unknown_name
from distsafe.limits import require_within


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Build from users' values, naming the first mistake and its remedy."""
        for name in values:
            if name not in cls.model_fields:
                raise unknown_name("setting", str(name), cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            message = first["msg"].removeprefix("Value error, ")
            if first["type"] == "missing":
                raise InputError(f"The setting {name!r} is missing. Add it.") from None
            subject = f"The setting {name!r} cannot be {first['input']!r}: " if name else ""
            raise InputError(f"{subject}{message}.") from None


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                key.value = key.value.strip().lower()
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        None, None, f"{key.value!r} is repeated", key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: str | Path) -> dict[str, Any]:
    """The settings in a YAML or JSON file, with keys in lower case."""
    try:
        require_within(
            Path(path).stat().st_size, 2**24, f"bytes in {path}", "Is it a settings file?"
        )
        with Path(path).open("rb") as file:
            values = yaml.load(file, _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {path}: {error}. It should be YAML in UTF-8.") from error
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no settings. Write one `name: value` on each line.")
    return values
