"""The re-rankers, in the order in which they run. A new one is a file here, and a line below."""

from tgir.search.rerank import (
    blanks,
    diffusion,
    expansion,
    local_matching,
    phrase,
    regions,
    verification,
)

RERANKERS = (
    blanks.BlankDemotion,
    expansion.QueryExpansion,
    regions.RegionShortList,
    local_matching.LocalMatching,
    verification.TemplateVerification,
    diffusion.Diffusion,
    phrase.PhraseScore,
)
