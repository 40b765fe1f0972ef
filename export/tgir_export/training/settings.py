"""Every choice in training a localiser. The defaults are Comor's, on a frozen backbone."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tgir.errors import InputError, explain
from tgir.recipe import Count, Positive


class Training(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str = "vgg16"
    layer: str | None = None
    """By default, the backbone's last feature map."""
    size: Count | None = None
    kernels: Annotated[tuple[Count, ...], Field(min_length=1, max_length=8)] = (1,)
    """One for each parallel module."""
    erasure: bool = False
    """Each module is a pair, whose second detector does not see what the first has found."""
    p: Annotated[float, Field(ge=1, le=10)] = 3.0
    min_images: Count = 50
    epochs: Count = 80
    batch: Count = 64
    rate: Positive = 0.01
    fine_tune_from: Count | None = None
    """The first epoch in which the backbone learns too."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @classmethod
    def parse(cls, **settings: object) -> Self:
        """A setting that is None takes its default."""
        try:
            return cls.model_validate({k: v for k, v in settings.items() if v is not None})
        except ValidationError as error:
            raise InputError(f"Cannot train like this: {explain(error)}.") from error

    @model_validator(mode="after")
    def _check_schedule(self) -> Self:
        if self.fine_tune_from and self.fine_tune_from > self.epochs:
            raise ValueError(f"fine-tuning starts in epoch {self.fine_tune_from}, after the last")
        return self
