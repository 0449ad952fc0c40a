"""Writes examples/text/testdata: tiny models of MiniLM's and SmolLM2's kinds, with their results in PyTorch.

Needs `pip install tensorflow torch transformers`. The encoder's weights are random. The language model learns two
answers by heart. The tokenizers have the real ones' settings, and small vocabularies of their own.

    python scripts/make_text_fixtures.py
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from export_pretrained import export
from pretrained import catalog, expected

FOLDER = Path(__file__).resolve().parent.parent / "examples" / "text" / "testdata"
ANSWERS = ["Air scatters blue light.", "こんにちは 🙂"]
TEMPLATE = "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n"
SIZES: dict[str, Any] = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}


def small_tokenizer(name: str, size: int) -> Any:
    real = transformers.PreTrainedTokenizerFast.from_pretrained(catalog.download(name))
    return real.train_new_from_iterator(expected.TEXTS + expected.PROMPTS + ANSWERS[:1], size)


def encoder(source: Path) -> None:
    tokenizer = small_tokenizer("minilm", 200)
    config = transformers.BertConfig(
        vocab_size=len(tokenizer), max_position_embeddings=64, initializer_range=0.3, **SIZES
    )
    transformers.BertModel(config).save_pretrained(source)
    tokenizer.save_pretrained(source)
    (source / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 64}))


def decoder(source: Path) -> None:
    tokenizer = small_tokenizer("smollm", 400)
    tokenizer.chat_template = TEMPLATE + "\n"  # Jinja drops the last newline.
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        num_key_value_heads=2,
        tie_word_embeddings=True,
        eos_token_id=tokenizer.eos_token_id,
        **SIZES,
    )
    model = transformers.LlamaForCausalLM(config)
    chats = [
        torch.tensor([expected.chat_tokens(tokenizer, prompt) + tokenizer.encode(answer) + [tokenizer.eos_token_id]])
        for prompt, answer in zip(expected.PROMPTS, ANSWERS, strict=True)
    ]
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(250):
        optimizer.zero_grad()
        for chat in chats:
            model(chat, labels=chat).loss.backward()
        optimizer.step()
    model.save_pretrained(source)
    tokenizer.save_pretrained(source)
    # SmolLM2's own file has this where older versions of transformers put it.
    fields = config.to_dict() | {"rope_theta": config.to_dict()["rope_parameters"]["rope_theta"]}
    (source / "config.json").write_text(json.dumps(fields))


def main() -> None:
    torch.manual_seed(0)
    for name, make in {"minilm": encoder, "smollm": decoder}.items():
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch)
            make(source)
            export(name, source, FOLDER / name, context=60, chunk=8)
            expected.record(name, source, FOLDER / name)


if __name__ == "__main__":
    main()
