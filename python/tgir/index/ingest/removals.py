"""The guard against mass removal, which everything that removes records unasked must pass."""

from collections.abc import Sequence

from tgir.errors import MassRemovalError
from tgir.text.spelling import counted

# A run may lose this share of the records, and so many more, without asking.
USUAL_SHARE, USUAL_EXTRA = 0.1, 2


def is_many(lost: int, total: int) -> bool:
    """Tell whether this is more than ordinary upkeep would lose."""
    return lost > USUAL_SHARE * total + USUAL_EXTRA or 0 < lost == total


def mass_removal(
    removed: Sequence[str], total: int, stripped: Sequence[str] = (), advice: str = ""
) -> MassRemovalError:
    """Return the error for a run that would remove these records, or strip their wording."""
    losses = [f"remove {len(removed):,}"] if removed else []
    losses += [f"strip the catalogue's text from {len(stripped):,}"] if stripped else []
    return MassRemovalError(
        f"This run would {' and '.join(losses)} of {counted(total, 'record')}, such as "
        f"{(removed or stripped)[0]!r}, so it has stopped first. Check that its source is whole. "
        f"If this is meant, give --allow-mass-removal (in Python, allow_mass_removal=True).{advice}"
    )
