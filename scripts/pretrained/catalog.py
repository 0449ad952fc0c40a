"""The models, by the names of their folders here and on Hugging Face. All three have the Apache 2.0 licence."""

from pathlib import Path

from huggingface_hub import snapshot_download

MODELS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "whisper": "openai/whisper-tiny",
    "smollm": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
CONTEXT = 2048  # The tokens that the language model's caches hold.
CHUNK = 64  # The tokens of a prompt that it reads in one call.


def download(name: str) -> Path:
    return Path(snapshot_download(MODELS[name], allow_patterns=["*.json", "*.txt", "model.safetensors"]))
