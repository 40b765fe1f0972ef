"""The re-rankers, in the order in which they run. A new one is a file here, and a name below."""

from tgir.search.rerank import captions, diffusion, phrase, unfound

RERANKERS = diffusion.Diffusion, captions.CaptionGuidance, phrase.PhraseScore, unfound.UnfoundThing
