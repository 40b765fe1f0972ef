"""Building a block's postings for words, pairs of words and codes.

A chunk is what stands between spaces. Python reads each distinct chunk once, and array operations
lay the results out for every place at which it occurs.
"""

from array import array
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from tgir.arrays import Array, Ints, Mask
from tgir.store.inverted.block import (
    CAPTION,
    DISPUTED,
    ID,
    LACKING,
    SPAN,
    hashes,
    letter_set,
    pair_terms,
)
from tgir.store.inverted.packing import Ragged, incidence, ints, numbering, packed
from tgir.text.abbreviations import leads_a_name
from tgir.text.gaps import Gap, gaps_of, initials_in
from tgir.text.words import (
    Piece,
    chunks_of,
    code_of,
    codes_of,
    fused,
    has_digit,
    initials_code,
    is_unspaced,
    main_spelling,
    native_spelling,
    pieces_of,
    spellings,
    stem,
    words_of,
)

MOST_INITIALS = 6
"""A word in capitals of up to this many letters may be initials without their full stops."""
MOST_CHUNKS_IN_A_CODE = 4
"""A cell of up to this many chunks may be one reference that is written with spaces."""
_CODE_ONLY = "\0"
"""The prefix of a chunk that stands in no text, and only adds a code to its cell."""


def word_arrays(
    cells: Sequence[tuple[int, str]], holders: sparse.csr_array, fields: Sequence[str]
) -> tuple[dict[str, Array], Ints]:
    """Return the arrays of postings for words, pairs and codes, and each cell's number of words.

    Args:
        cells: The number of each distinct cell's field, and its text.
        holders: The incidence matrix of cells by record keys.
        fields: The fields' names.
    """
    chunk_numbers, stream, sizes = numbering(str), array("q"), array("q")
    for field, text in cells:
        chunks = _chunks(fields[field], text)
        stream.extend(map(chunk_numbers.__getitem__, chunks))
        sizes.append(len(chunks))
    chunks, chunk_at = list(chunk_numbers), ints(stream)
    cell_at = np.arange(len(cells)).repeat(sizes)

    # A chunk's words stand in a row, and so form pairs. Its other spellings and codes form none.
    tokens = numbering(str)
    in_a_row, gaps, beside = Ragged(), Ragged(), Ragged()
    for chunk in chunks:
        if chunk.isascii() and chunk.isalpha() and chunk[1:].islower():
            # Most chunks are one plain word, and taking them apart would only take time.
            in_a_row.add([tokens[chunk.lower()]])
            gaps.add([Gap.SPACE])
            beside.add([])
            continue
        pieces = [] if chunk[0] == _CODE_ONLY else pieces_of(chunk)
        in_a_row.add([tokens[main_spelling(word)] for word, _ in pieces])
        gaps.add(gaps_of(pieces))
        beside.add([tokens[each] for each in _other_tokens(chunk, pieces)])

    # A place packs a field's number with whether the chunk is in a name, and leaves room for a gap.
    field_at = ints(field for field, _ in cells)[cell_at]
    places = len(Gap) * (2 * field_at + _in_names(chunks, chunk_at, cell_at))

    token_terms = hashes(token if token[0] == "#" else stem(token) for token in tokens)
    row_tokens, row_at = in_a_row.of(chunk_at)
    other_tokens, other_at = beside.of(chunk_at)
    is_pair = cell_at[row_at[:-1]] == cell_at[row_at[1:]]
    pairs, pair_numbers = np.unique(
        pair_terms(token_terms[row_tokens])[is_pair], return_inverse=True
    )
    # A dash between two chunks parts their words, and so does a bracket that opens the second.
    opens = np.array([not chunk[0].isalnum() for chunk in chunks], bool)[chunk_at[row_at[1:]]]
    is_parted = np.diff(row_at) > np.where(opens, 0, 1)
    pair_gaps = np.where(is_parted, Gap.PARTED, gaps.of(chunk_at)[0][:-1])
    pair_places = (np.minimum(places[row_at[:-1]], places[row_at[1:]]) + pair_gaps)[is_pair]

    # An entry is a token or pair in one place. Entries are sorted by term, for binary search.
    terms = np.append(token_terms, pairs)
    order, kinds_of_place = np.argsort(terms), places.max(initial=0) + len(Gap)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    found = np.concatenate([row_tokens, other_tokens, len(tokens) + pair_numbers])
    found_places = np.concatenate([places[row_at], places[other_at], pair_places])
    found_cells = cell_at[np.concatenate([row_at, other_at, row_at[1:][is_pair]])]
    entries, entry_at = np.unique(ranks[found] * kinds_of_place + found_places, return_inverse=True)
    postings = incidence(entry_at, found_cells, (len(entries), len(cells))) @ holders
    postings.sort_indices()

    words = sorted(t for t in tokens if not (t[0] == "#" or has_digit(t) or is_unspaced(t)))
    word_of = np.full(len(terms), -1, np.int32)
    word_of[ints(map(tokens.__getitem__, words))] = np.arange(len(words))
    letters, starts = packed(words)
    arrays = {
        "entry_terms": terms[order[entries // kinds_of_place]],
        "entry_words": word_of[order[entries // kinds_of_place]],
        "entry_places": (entries % kinds_of_place).astype(np.int32),
        "entry_starts": postings.indptr.astype(np.int32),
        "entry_keys": postings.indices.astype(np.int32),
        "word_letters": letters,
        "word_starts": starts,
        "letter_sets": np.fromiter(map(letter_set, words), np.int32),
    }
    return arrays, np.bincount(cell_at[row_at], minlength=len(cells))


def _chunks(field: str, text: str) -> list[str]:
    """Return a cell's chunks, followed by the texts that are each one of its codes as a whole."""
    if field.startswith((DISPUTED, LACKING, SPAN)):
        return []
    chunks = chunks_of(text)
    wholes = {text} if field != CAPTION and 1 < len(chunks) <= MOST_CHUNKS_IN_A_CODE else set()
    if field == ID:  # An id is also found without its suffix or folder.
        bare = text.rpartition(".")[0] or text
        wholes |= {bare, bare.rpartition("/")[2]} - {text}
    return chunks + [_CODE_ONLY + whole for whole in sorted(wholes) if has_digit(whole)]


def _other_tokens(chunk: str, pieces: Sequence[Piece]) -> Iterator[str]:
    """Yield a chunk's further spellings, and its codes, which start with "#"."""
    for word, _ in pieces:
        if not (word.isascii() or is_unspaced(word)):
            yield from dict.fromkeys([*spellings(word)[1:], native_spelling(word)])
        if word.isupper() and word.isalpha() and 1 < len(word) <= MOST_INITIALS:
            yield f"#{initials_code(word)}"
    for run in initials_in(pieces) if pieces[1:] else ():
        yield f"#{initials_code(word for word, _ in pieces[run])}"
    if has_digit(chunk):
        codes = codes_of(chunk) + ([code_of(words_of(chunk))] if " " in chunk else [])
        for code in codes:
            yield f"#{code}"
            if " " in code and (whole := fused(code)):
                yield f"#{whole}"


def _in_names(chunks: Sequence[str], chunk_at: Ints, cell_at: Ints) -> Mask:
    """Tell which places of chunks are in a proper name: two capitals with no punctuation between.

    The full stop of "St. Paul" is no such punctuation, unless it ends a name, as in "Main St.".
    """
    capitals = [chunk.lstrip("\"'([")[:1].isupper() for chunk in chunks]
    has_capital = np.array(capitals, bool)[chunk_at]
    may_join = has_capital[:-1] & has_capital[1:] & (cell_at[:-1] == cell_at[1:])
    joins = may_join & np.array([chunk[-1].isalnum() for chunk in chunks], bool)[chunk_at[:-1]]
    in_name = np.zeros(len(chunk_at), bool)
    in_name[1:] = joins
    leads = np.array(list(map(leads_a_name, chunks)), bool)[chunk_at[:-1]]
    joins |= may_join & leads & ~in_name[:-1]
    in_name[:-1] |= joins
    in_name[1:] |= joins
    return in_name
