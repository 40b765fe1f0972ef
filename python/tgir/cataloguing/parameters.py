"""The constants that decide suggestions and the audit.

They were chosen on half of the Tulsa, New York and Frankfurt archives, and serve all collections.
docs/reference/cataloguing.md describes the methods.
"""

# Places. Two pictures are of one place within the first distance, and of two beyond the second.
NEAR_METRES, FAR_METRES = 250, 1000
SAME_SPOT_METRES = 50
"""Copies of one exposure whose coordinates differ by more than this were catalogued differently."""

# Titles and places from other views.
SURE_VIEW_SCORE = 1.5
"""The judgement's score from which another view is a sure source. `same` begins at 0.95."""
MOST_VALUES = 3
"""How many different values are suggested for one role."""

# Dates, by Gaussian process regression on the nearest dated pictures.
DATED_NEIGHBOURS, FEWEST_DATED = 200, 20
LONGEST_DATE_YEARS = 25
"""A vaguer date than this teaches nothing."""
KERNEL_SHARPNESS, DATE_NOISE = 0.5, 0.05
DATE_COVERAGE = 0.87
"""The share of the archive's own dates that its ranges would hold. It is above the promised 80%,
as a new picture has fewer near twins in the archive than the archive's own pictures do."""

# Whether the archive holds anything like a picture.
FAMILIAR_NEIGHBOURS, STRANGE_SHARE = 5, 0.03
"""A picture is strange if its mean cosine with its nearest few is lower than that of all but this
share of the archive's own pictures."""
REFERENCE_PICTURES = 400

# Subjects, by a vote of the nearest pictures that have any.
SUBJECT_NEIGHBOURS, VOTE_TEMPERATURE, LEAST_VOTE = 20, 0.1, 0.4
SHOWN_WEIGHT, SHOWN_RANGE = 0.4, (-3, 4)
"""A term's vote grows by e to this power for each deviation by which the picture shows it."""
MOST_SOURCES = 5

# Series.
SERIES_REACH = 200
"""How many of the scans before it a scan is compared with."""
SERIES_CANDIDATES = 3
SERIES_COSINE, SERIES_QUANTILE = 0.3, 0.98
"""Two consecutive scans are of one series, though not verified, if their whitened cosine reaches
this, and also this quantile of the second's cosines with the archive."""

# The audit.
AUDITED_NEIGHBOURS, AUDITED_SUPPORT = 4, 2.2
"""A picture is searched for only if one of so many distant look-alikes has this much support."""
NEGATIVE_RATING = 0.5

OVERVIEW_SAMPLE = 3000
"""How many pictures are clustered for an overview."""
CLUSTERING_ROUNDS = 12
THEME_CLUSTERS, USUAL_THEME_SIZE = 24, 12
"""The most clusters among which themes are looked for, and the pictures needed for each."""
MOST_THEMES, THEME_PICTURES = 12, 3
"""How many themes are given, and how many typical pictures of each."""
LEAST_THEME_SHARE, LEAST_THEME_LIFT = 0.1, 3
"""The share of a cluster's records that have its name, and that over the share of the others."""
LONGEST_THEME_NAME, PHRASE_LENGTH_POWER = 7, 0.3
"""The most words in a clause that names a theme, and how strongly a longer one is preferred."""
LONGEST_READ_CAPTION = 200
"""How many of a caption's letters are searched for phrases."""
