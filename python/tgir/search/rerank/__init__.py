"""The re-rankers, in the order in which they run. A new one is a file here, and a line below."""

from tgir.search.rerank import (
    blanks,
    captions,
    copies,
    diffusion,
    expansion,
    likeness,
    local_matching,
    phrase,
    regions,
    verification,
)

RERANKERS = (
    likeness.Likeness,
    blanks.BlankDemotion,
    expansion.QueryExpansion,
    regions.RegionShortList,
    local_matching.LocalMatching,
    verification.GeometricVerification,
    copies.TemplateMatching,
    diffusion.Diffusion,
    captions.CaptionGuidance,
    phrase.PhraseScore,
)
