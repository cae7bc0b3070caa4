"""The models that Reame knows by a short name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CatalogEntry:
    name: str
    repository: str
    quant: str
    licence: str | None
    """None where only the repository's own page can tell."""
    notes: str
    checked: bool = False
    """Whether this entry has been pulled from the hub and run."""
    gigabytes: float | None = None
    """Roughly, for the plain chat models that are suggested in place of one too large."""
    drafter: str | None = None
    """The file of the model's MTP head, in the same repository."""


_APACHE = "Apache-2.0"

# fmt: off
CATALOG = (
    CatalogEntry("smollm2-135m", "HuggingFaceTB/SmolLM2-135M-Instruct", "Q8_0", _APACHE,
                 "Tiny: for tests", checked=True, gigabytes=0.15),
    CatalogEntry("smollm2-360m", "HuggingFaceTB/SmolLM2-360M-Instruct", "Q8_0", _APACHE,
                 "A small first download", checked=True, gigabytes=0.4),
    CatalogEntry("smollm2-1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "Q4_K_M", _APACHE,
                 "192 KiB of KV a token", checked=True),
    CatalogEntry("granite-3.1-1b-moe", "ibm-granite/granite-3.1-1b-a400m-instruct", "Q8_0", _APACHE,
                 "MoE, about 1.4 GB", checked=True),
    CatalogEntry("minilm", "sentence-transformers/all-MiniLM-L6-v2", "Q8_0", _APACHE,
                 "Embeddings and tasks, in English", checked=True),
    CatalogEntry("minilm-multilingual", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "Q8_0",
                 _APACHE, "Embeddings and tasks, in 50 languages", checked=True),
    CatalogEntry("qwen2.5-0.5b", "Qwen/Qwen2.5-0.5B-Instruct-GGUF", "Q4_K_M", _APACHE,
                 "Dense", gigabytes=0.5),
    CatalogEntry("qwen2.5-1.5b", "Qwen/Qwen2.5-1.5B-Instruct-GGUF", "Q4_K_M", _APACHE,
                 "Recommended for real work", gigabytes=1.1),
    CatalogEntry("qwen2.5-3b", "Qwen/Qwen2.5-3B-Instruct-GGUF", "Q4_K_M", "Qwen Research",
                 "Dense"),
    CatalogEntry("qwen2.5-7b", "bartowski/Qwen2.5-7B-Instruct-GGUF", "Q4_K_M", None,
                 "Dense, about 4.7 GB", gigabytes=4.7),
    CatalogEntry("qwen2.5-coder-1.5b", "ggml-org/Qwen2.5-Coder-1.5B-Q8_0-GGUF", "Q8_0", None,
                 "Base model, for autocomplete"),
    CatalogEntry("tinyllama", "TheBloke/TinyLlama-1.1B-Chat-v1.0-GGUF", "Q4_K_M", None,
                 "Dense"),
    CatalogEntry("olmoe", "allenai/OLMoE-1B-7B-0125-Instruct-GGUF", "Q4_K_M", None,
                 "MoE, about 4.2 GB"),
    CatalogEntry("trilm-3.9b", "Green-Sky/TriLM_3.9B-GGUF", "TQ2_0", None,
                 "Ternary base model, about 1.2 GB"),
    CatalogEntry("qwen3.5-2b", "unsloth/Qwen3.5-2B-GGUF", "Q4_K_M", None,
                 "Hybrid recurrent"),
    CatalogEntry("qwen3.5-4b", "unsloth/Qwen3.5-4B-GGUF", "Q4_K_M", None,
                 "Hybrid recurrent"),
    CatalogEntry("qwen3.5-9b", "unsloth/Qwen3.5-9B-GGUF", "Q4_K_M", None,
                 "Hybrid recurrent"),
    CatalogEntry("qwen3.6-35b-a3b", "unsloth/Qwen3.6-35B-A3B-MTP-GGUF", "UD-Q4_K_M", None,
                 "Hybrid MoE, about 22 GB"),
    CatalogEntry("gemma-4-e2b", "ggml-org/gemma-4-E2B-it-GGUF", "Q4_0", None,
                 "Sliding window", drafter="mtp-gemma-4-E2B-it-Q8_0.gguf"),
    CatalogEntry("gemma-4-26b-a4b", "ggml-org/gemma-4-26B-A4B-it-GGUF", "Q4_0", None,
                 "Sliding-window MoE", drafter="mtp-gemma-4-26B-A4B-it-Q8_0.gguf"),
)
# fmt: on
