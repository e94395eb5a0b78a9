"""Checked settings of algorithms, scenarios and sweeps."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from distsafe.errors import InputError, unknown_name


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
