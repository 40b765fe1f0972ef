"""Every choice in training a localiser. The defaults are Comor's, on a frozen backbone."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tgir.errors import InputError, explain
from tgir.recipe import Count, Positive


class Training(BaseModel):
    """The settings of a training run.

    Attributes:
        backbone: The name or the folder of the model whose feature map the localiser reads.
        layer: The name of that feature map. By default, the backbone's last.
        size: The side of the backbone's input, in pixels. By default, the model's own.
        kernels: A kernel size, in cells, for each of up to eight parallel modules.
        erasure: Whether each module is a pair of detectors, of which the second does not see what
            the first has found.
        p: The exponent of generalised-mean (GeM) pooling, from 1 to 10.
        min_images: The fewest pictures whose captions must have a noun for it to be learnt.
        epochs: How many times to go through the pictures.
        batch: How many pictures make one step of gradient descent.
        rate: The learning rate.
        fine_tune_from: The first epoch in which the backbone learns too. By default, it never does.
        seed: The seed of every random choice.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str = "vgg16"
    layer: str | None = None
    size: Count | None = None
    kernels: Annotated[tuple[Count, ...], Field(min_length=1, max_length=8)] = (1,)
    erasure: bool = False
    p: Annotated[float, Field(ge=1, le=10)] = 3.0
    min_images: Count = 50
    epochs: Count = 80
    batch: Count = 64
    rate: Positive = 0.01
    fine_tune_from: Count | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @classmethod
    def parse(cls, **settings: object) -> Self:
        """Check settings that come from a user, and return them as a `Training`.

        Args:
            **settings: Values by the names of the attributes. One that is None takes its default.

        Returns:
            The settings.

        Raises:
            InputError: A name is unknown, or a value is out of range.
        """
        try:
            return cls.model_validate({k: v for k, v in settings.items() if v is not None})
        except ValidationError as error:
            raise InputError(f"Cannot train like this: {explain(error)}.") from error

    @model_validator(mode="after")
    def _check_schedule(self) -> Self:
        if self.fine_tune_from and self.fine_tune_from > self.epochs:
            raise ValueError(f"fine-tuning starts in epoch {self.fine_tune_from}, after the last")
        return self
