"""The constants that decide scores and verdicts, in the order in which a search meets them.

What a user may change is in the recipe instead. No stored vector depends on these, but saved
duplicates do: after changing one under "Verification" or "Duplicates", raise `VERSION` in
`duplicates/groups.py`. docs/reference/ranking.md puts them into formulas. Limits that only bound
time or memory, and leave the ranking as it is, stay beside the code that they limit. So do the
constants that stored vectors or derived tables depend on, as each needs a new version to change.
"""

# Reading a request. The parser's own constants are in `tgir.text.requests`.

SHORTEST_QUOTATION = 6
"""From this many words, the records that hold the whole text in a row come before all others."""
SHORTEST_PASTED = 12
"""From this many words, such a text is not parsed at all."""

# Encoding

WORDS_ZOOM = 8
"""A picture is decoded this much larger when words may crop it to one place of their heatmap."""
PROBE_THRESHOLD = 0.3
"""The orientation probe's output, about 0 for no and 1 for yes, from which a query is augmented."""
PROBE_DIFFERENCE = 0.4
"""A query is also augmented if a neighbour's output exceeds its own by this much."""
PROBED_NEIGHBOURS = 5
"""How many of the query's nearest pictures are probed."""
PROBED_COSINE = 0.2
"""The least cosine with the query that such a neighbour must have."""

# Finding a query's words in the records. Lengths are in letters.

SHORTEST_PART = 3
"""The shortest word that is looked for at the start or end of a compound."""
SHORTEST_INNER_PART = 5
"""The shortest that is looked for in a compound's middle, or beside a rest that is no word."""
SHORTEST_REST = 4
"""The shortest rest of a compound that counts as a word of its own."""
SHORTEST_CORRECTED = 5
"""The shortest word that is corrected by one edit."""
SHORTEST_CORRECTED_TWICE = 9
"""The shortest word that is corrected by two edits."""
MOST_VARIED_WORDS = 12
"""Compounds and corrections are looked for only for this many of a text's first words."""
MOST_RESPELT_WORDS = 64
"""Other ways to write words, such as St. for Street, are looked for only for this many."""
LONGEST_RESPELT = 60
"""The longest term for which they are looked for."""
MOST_JOINED_TERMS = 5
"""The most terms in a row that may be one reference or hyphenated word."""
SHORTEST_STREET_NAME = 3
"""The shortest name that is told from the street word at the end of a compound."""
MOST_CHANGED_LETTERS = 2
"""How many last letters of a foreign word an ending may replace, as in kirkko and kirkossa."""
MOST_VARIANTS = 1600
"""The most posting lists that one word's compounds and foreign forms may add."""
EVERYDAY_COUNT = 1000
"""The count in the English word list from which a word is everyday. Most names have less."""
VERY_COMMON_COUNT = 15_000
"""The count in the English word list that hardly any name reaches, unless it is also a word."""
MOST_MIDDLE_NAMES = 1
"""How many words may stand between two of one name, apart from initials and `_PARTICLES`."""
LARGEST_COUNT = 12
"""A number up to this, before a word, is taken to count things and not to be a reference."""

# Keyword scores. A word as it was typed, in the caption, is worth 1.

RESPELT_WORTH = 0.95
"""The worth of the same words with other punctuation or spaces, or in their short or long form."""
INFLECTED_WORTH = 0.92
"""The worth of another inflection of the word."""
PART_WORTH = 0.66
"""The worth of a compound that holds the word."""
CORRECTED_WORTH = 0.54
"""The worth of a correction of the word."""
OTHER_FIELD_WORTH = 0.82
"""The factor for a field other than the caption."""
MENTION_WORTH = 0.4
"""The factor for an everyday word inside a name or compound, such as "bridge" in Bridgeport."""
MENTION_WORTH_WITHOUT_PICTURES = 0.85
"""That factor when no picture is consulted, as a mention is then all that there is to go by."""
LENGTH_WEIGHT = 0.02
"""The share of a word's worth that depends on the caption's length. It decides near ties."""
MOST_LENGTH_NORMALISED = 5000
"""Length is ignored for a word in more captions than this, where it would decide nothing."""
NEGLIGIBLE_SHARE = 0.005
"""A word with less than this share of the query's IDF is ignored."""
MOST_IGNORED = 0.04
"""The share that the ignored words may have together. It lowers that limit for a long text."""
NAMED_SHARE = 0.707
"""The share of the query's IDF that a record must hold to be `named`."""
WHOLE_NAME_SHARE = 0.95
"""The share that it must hold to gain the bonus for a name."""
AS_TYPED_SCORE = 0.97
"""The keyword score from which a caption has no word in another form than the one typed."""
NAME_BONUS = 3
"""The bonus for a name, title or reference. It makes forms and fields outweigh any cosine."""
MOST_LIFTED_MENTIONS = 5000
"""Mentions are lifted above unrelated pictures only if there are at most this many."""
MENTION_LEVEL_DEPTH = 300
"""How many of the nearest pictures are looked at to find the level to lift mentions to."""
MENTION_SPREAD = 0.002
"""The scale of the differences that remain between the scores of lifted mentions."""

# Telling names, dates and events from what a picture can show

NAME_THRESHOLD = 0.15
"""The probe's output, about -1 for a thing and 1 for a name, from which words are a name."""
SUSPICION_THRESHOLD = -0.4
"""The output for a whole text from which its commonest words are probed too, at a pass each."""
LONE_NAME_THRESHOLD = 0.5
"""The output that one word needs in a text that is under that."""
DOUBT_THRESHOLD = -0.5
"""The output that is enough for words beside a name."""
CAPITALS_THRESHOLD = -0.7
"""The output that is enough for a run of English words that are typed with capitals."""
THING_THRESHOLD = -0.2
"""Under this output, an unknown word is a thing, and so is a short phrase with a name in it."""
LONGEST_NAMED_THING = 3
"""The most words in such a phrase. In a longer one, the other words would drown any name."""
MOST_PROBED_WORDS = 12
"""The most words of one text that are probed. The rest are judged by the word lists."""

# Things within pictures. These suit SigLIP 2.

THING_WORDS = 3
"""A text of up to this many words is taken to name a thing, which one region may show."""
SCENE_WORDS = 7
"""A text of this many describes a scene. Between the two, regions count less and less."""
MOST_THINGS = 3
"""The most things of a text that are looked for separately. Each costs a pass of the network."""
REGION_WEIGHT = 0.2
"""The weight of a thing's best region. With the next, it keeps scores on the scale of cosines."""
WHOLE_WEIGHT = 0.1
"""The weight of the whole picture's embedding beside that region."""
RESCORED_SHARE = 0.05
"""The share of a gallery that its sketches choose to be scored from the stored regions."""
RESCORED_RANGE = 1000, 4000
"""The fewest and the most pictures that are chosen."""
LEADERS_THOROUGHNESS = 0.25
"""The share of that short list that is enough to find the best few pictures."""
FEEDBACK_REGIONS = 5
"""How many of the best pictures' regions are added to the words."""
FEEDBACK_TEMPERATURE = 0.004
"""The score by which one of them lies behind the best when its weight has fallen e-fold."""
FEEDBACK_LOOK_WEIGHT = 0.3
"""The length of what those regions add to the words' unit vector."""
FEEDBACK_CONTEXT_WEIGHT = 0.15
"""The weight of a picture's likeness to their pictures, as a stove is found in kitchens."""
BOX_HEAT = 0.7
"""The share of the best region's heat that another needs to join its box."""
BOX_LEAST_MARGIN = -0.02
"""Below this margin for `likely`, a picture plainly lacks the thing that its record names."""

# The verdict `likely`

LIKELY_SAMPLE = 256
"""How many pictures are sampled to estimate the spread of a query's cosines."""
LIKELY_MARGIN_RANGE = 0.25, 0.75
"""The bounds of the margin that a cosine needs, as shares of the way from the median to 1."""
SHOWN_LEVEL = 0.0235
"""The contrast from which a picture shows words, before the term below. It suits SigLIP 2."""
SHOWN_SPECIFICITY_WEIGHT = 0.06
"""What each unit of distance between the words and the mean of things adds to that level."""
SHOWN_REGION_SHARE = 0.6
"""The share of a thing's contrast that comes from its best region."""
SHOWN_REGION_HANDICAP = 0.028
"""What is taken off that region's contrast, as the best of many is high by luck alone."""
SHOWN_SHARE = 0.15
"""The share of the best picture's margin that the others need, as a parade makes crowds score."""
SHOWN_SAMPLE = 256
"""How many pictures are sampled to measure the gallery's background."""
SHOWN_LEADERS = 10
"""How many of the nearest pictures are looked at, to tell whether any shows the words."""
SHOWN_LEAD = 0.005
"""By how much the best picture of a small gallery must beat the level, for any to show them."""
SHOWN_LEAD_GROWTH = 0.003
"""What each e-fold of the gallery's size adds to that, as more pictures give luckier ones."""
SHOWN_GALLERY_RANGE = 100, 5000
"""The gallery sizes between which that threshold grows."""

# Verification

POSITION_BIAS = 0.12
"""The similarity that two local descriptors gain just by lying at the same place in the grid."""
POSITION_BIAS_REACH = 0.25
"""The distance, as a share of the grid's side, over which that falls off like a Gaussian."""
INLIER_BACKGROUND_RANK = 10
"""How many of the short list may be true matches, when a match is weighted for RANSAC."""
MEDIAN_WEIGHT = 1 / 8
"""The weight of a margin over the median, which orders the many views of a popular subject."""
INLIER_MEDIAN_WEIGHT = 1 / 16
"""That weight, when a match is weighted for RANSAC."""
SIMILARITY_WEIGHT = 0.05
"""The weight of a match's cubed similarity in RANSAC. Among copies, no match has a margin."""
ONE_WAY_WEIGHT = 0.15
"""The factor for a match that is not mutual. Many of a small crop's descriptors share one match."""
PLACED_INLIERS = 14
"""The number of inliers that is always enough for a box."""
PLACED_SHARE = 0.2
"""In a small overlap, this share of its descriptors is enough for a box."""
FEWEST_PLACED_INLIERS = 5
"""The number of inliers under which they give no box."""
PLACED_SUPPORT = 0.3
"""A box is also given if this share of all matches, mutual or not, fits the map."""
LARGEST_BOXED_PART = 0.6
"""A whole picture gets a box only in a hit of which it covers at most this share."""
MOST_STRETCH = 1.6
"""`align` refuses a map that stretches a picture more, as no change of standpoint would."""

# The verdict `same`. These suit DINOv2. After changing one that backgrounds depend on, raise
# `DERIVATION` in `gallery/derivations.py`.

SURE_SUPPORT = 4.8
"""The support from which a pair is `same` in any gallery. Different places reach about 4."""
SUPPORT_WEIGHT = 0.4
"""The weight of the support's square root in a pair's strength."""
PLACE_WEIGHT = 1.3
"""The weight of the place descriptors' cosine."""
OVERALL_WEIGHT = 2
"""The weight with which the mean similarity of all matches, coherent or not, counts against it."""
USUAL_SIMILARITY = 0.4
"""The mean similarity of a typical look-alike's matches. A pair at this level loses nothing."""
INLIER_WEIGHT = 0.02
"""What each inlier adds to a pair's score."""
DESCRIPTOR_RUNNERS_UP = 3
"""How many of a local descriptor's matches, after the best, are averaged into its background."""
LEAST_DESCRIPTOR_BACKGROUND = 0.4
"""The similarity that a match must always beat, as few pictures give little competition."""
RUNNERS_UP = 5
"""How many of a picture's pairs, after the strongest, are averaged into its background."""
BACKGROUND_NEIGHBOURS = 12
"""How many neighbours a stored picture's background is measured on. More change it little."""
LEAST_BACKGROUND = 0.7
"""The background that every picture is presumed to have, in a gallery of `FULL_GALLERY` or more."""
FULL_GALLERY = 1000
"""The number of pictures from which a gallery shows what is ordinary."""
SMALL_GALLERY_GROWTH = 0.3
"""What the presumed background gains for each e-fold by which a gallery is smaller than that."""
SAME_SCORE = 0.95
"""The score from which a pair is `same`."""
JUDGEMENT_WEIGHT = 3
"""The weight of a pair's score in its ranking."""

# Agreement of thumbnails, as a correlation of their fine detail

TEMPLATE_AGREEMENT = 0.8
"""The agreement from which a hit is `same`, and gains."""
TEMPLATE_WEIGHT = 30
"""The weight of the agreement beyond that. It puts a crop's source before other views."""
COPY_LEAD = 0.5
"""In a search by id, a copy scores this much more than any other picture, before diffusion."""
COPY_AGREEMENT = 0.91
"""The agreement of one exposure. Any lower, and many more views from one spot would pass."""
STAINED_AGREEMENT = 0.93
"""The agreement of the salient marks alone that is enough for a stained print."""
STAINED_INLIER_SHARE = 0.28
"""The share of the overlap that must then be inliers."""
STAINED_SHIFT = 0.03
"""How far its edges may then be from the other's, as two views are seldom framed alike."""
POSSIBLE_AGREEMENT = 0.85
"""The agreement from which a pair may be one exposure."""
POSSIBLE_INLIER_SHARE = 0.24
"""The share of the overlap that must then be inliers."""
SMALLNESS_EXPONENT = 0.25
"""The power of the ratio of two pictures' areas by which their disagreement is magnified."""
TINY_AREA = 0.07
"""The share of a picture under which a piece may be a mere edge or blob, which fits anywhere."""
TINY_SIMILARITY = 0.25
"""The similarity that such a piece's local descriptors must have with those of its place."""

# Choosing the pairs whose thumbnails are aligned

OUTLINE_CORRELATION = 0.3
"""The correlation of two outlines from which the whole thumbnails are aligned."""
NEAREST_SPECTRA = 16
"""How many pictures a query's spectrum nominates."""
ALIGNED_SHARE = 0.2
"""The inlier share from which a search tries a map on the pixels, beyond its best few pairs."""
WORTH_AGREEMENT = 0.78
"""The agreement from a search's own guess, by either measure, from which a pair is judged."""
MOST_CROP_INLIERS = 30
"""The number of inliers from which a map is trusted, and template matching is spared."""
CROP_ASYMMETRY = 0.04
"""How much better one picture's descriptors must match the other's for it to look like a crop."""

# Duplicates

LARGEST_CROP = 0.75
"""The greatest share of its source that a crop covers. Scans of one print differ by less."""
DUPLICATE_SIMILARITY = 0.35
"""The mean similarity of local matches from which a pair goes through RANSAC. It saves time."""

# Captions in a search by picture

LEAST_BORROWED_SHARE = 0.25
"""How far the best hit's caption is borrowed even if that hit is no better than chance."""
MOST_CAPTION_WORDS = 32
"""How many of a caption's first words are compared."""
NAMED_CAPTION_SIMILARITY = 0.6
"""The caption similarity from which a hit is `named`."""
LEAST_CAPTION_IDF = 6
"""A caption counts as at least a word in one of 400 records. Among fewer, "the" can seem rare."""
NEGLIGIBLE_IDF = 0.01
"""A word with less IDF is ignored, which spares reading a list of nearly every record."""
RELIABILITY_SAMPLE = 256
"""How many pictures are sampled to measure the reliability of a collection's captions."""
RELIABILITY_NEIGHBOURS = 3
"""How many of each one's neighbours it is paired with."""
RELIABILITY_STRANGERS = 8
"""How many random pairs are drawn for each pair of neighbours."""
RELIABILITY_ERRORS = 3
"""How many standard errors are subtracted, so that a few lucky pairs are not enough."""
PRIOR_RELIABILITY = 0.5
"""The reliability that is presumed where there are too few pictures to measure it."""
PRIOR_PICTURES = 30
"""The number of captioned pictures at which that presumption has a quarter of the weight."""
NAMED_RELIABILITY = 0.25
"""The reliability under which a similar caption is too likely to be luck to name a hit."""

# Several examples

FEEDBACK_POOL = 1000
"""How many pictures each wanted example nominates. It does not follow `k`, so that pages agree."""
UNLIKE_WEIGHT = 0.5
"""The weight of the mean score for the `unlike` examples."""
WITHOUT_WEIGHT = 1.1
"""The weight with which a picture's cosine with an unwanted thing counts against it."""

# Periods, phrases and alternatives

TIER_POOL = 1000
"""How many pictures of each tier are judged. It does not follow `k`, so that pages agree."""
VERIFIED_IN_TIER = 100
"""How many of each tier's best pictures are verified against a query's picture."""

# Paging

JUDGED_BEYOND_PAGE = 200
"""How far past the page `at_least` looks, as a sure hit may score under a doubtful one."""
MOST_LATE_HITS = 1000
"""How many of the best hits are verified if the short list missed them, and sorted by verdict."""
