"""Downloads pretrained models from Hugging Face, and writes each as a SavedModel with its tokenizer.

Needs `pip install tensorflow transformers jinja2`.

    python scripts/export_pretrained.py models minilm smollm

writes models/minilm and models/smollm. Each holds `model`, `tokenizer.json`, and the `settings.json` that the programs
in examples/text read.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import tensorflow as tf
from pretrained import bert, catalog, llama, whisper
from pretrained.layers import Network
from safetensors.tensorflow import load_file
from transformers import AutoTokenizer


def chat_settings(source: Path) -> dict[str, str]:
    """What the chat template puts around one message, so that a program needs no Jinja."""
    tokenizer, marker = AutoTokenizer.from_pretrained(source), "\0"
    messages = [{"role": "user", "content": marker}]
    chat = str(tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))
    before, after = chat.split(marker)
    return {"before": before, "after": after, "end": tokenizer.eos_token}


def export(name: str, source: Path, folder: Path, context: int = catalog.CONTEXT, chunk: int = catalog.CHUNK) -> None:
    config = json.loads((source / "config.json").read_text())
    weights = load_file(source / "model.safetensors")
    network: Network
    settings: dict[str, Any]
    if name == "minilm":
        network = bert.SentenceEncoder(config, weights)
        settings = {"context": json.loads((source / "sentence_bert_config.json").read_text())["max_seq_length"]}
    elif name == "whisper":
        network = whisper.Transcriber(config, weights)
        settings = {"context": config["max_target_positions"]}
    else:
        network = llama.Decoder(config, weights, context, chunk)
        settings = {"context": context} | chat_settings(source)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(network, folder / "model", network.signatures(), options)
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")
    (folder / "settings.json").write_text(json.dumps(settings, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+", choices=list(catalog.MODELS))
    args = parser.parse_args()
    for name in args.models:
        export(name, catalog.download(name), args.folder / name)
        print("wrote", args.folder / name, flush=True)


if __name__ == "__main__":
    main()
