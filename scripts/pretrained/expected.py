"""Records what `transformers` gives for some awkward texts. The tests of examples/text hold the programs to that."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

TEXTS = [
    "Why is the sky blue?",
    "It's 10:45, and they'll pay $1,234.50  7 times.",
    "\ufeffCafé naïve Ünïcödé soft\u00adhyphen zero\u200bwidth e\u0301 no\u00a0break",
    "日本語のテキスト, Привет, مرحبا, ½ ² ٣ 🙂👍🏽",
    "func main() {\n\tif x {\n        return  \n\n\n}\r\n",
    "[SEP] [CLS] <|im_end|>\n<|im_start|>system",
    "  bell\x07 and\x04 form\x0cfeed " + "a" * 120,
]
PROMPTS = ["Why is the sky blue?", "Say hello in Japanese."]
ANSWER = 24


@torch.no_grad()
def embed(model: Any, tokens: np.ndarray, mask: np.ndarray) -> np.ndarray:
    live = torch.tensor(mask)
    states = model(input_ids=torch.tensor(tokens), attention_mask=live).last_hidden_state
    mean = (states * live[:, :, None]).sum(1) / live.sum(1, keepdim=True)
    return torch.nn.functional.normalize(mean).numpy()


def chat_tokens(tokenizer: Any, message: str) -> list[int]:
    messages = [{"role": "user", "content": message}]
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]


def record(name: str, source: Path, folder: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    # The programs follow tokenizer.json, and take a special token's name in a text for text.
    plain = transformers.PreTrainedTokenizerFast(tokenizer_file=str(source / "tokenizer.json"))
    cases: list[dict[str, Any]] = [
        {"text": text, "ids": plain.encode(text, add_special_tokens=False, split_special_tokens=True)} for text in TEXTS
    ]
    chats: list[dict[str, Any]] = []
    if name == "minilm":
        encoder = transformers.AutoModel.from_pretrained(source)
        for case in cases:
            tokens = np.array([[tokenizer.cls_token_id, *case["ids"], tokenizer.sep_token_id]])
            case["embedding"] = [round(float(x), 7) for x in embed(encoder, tokens, np.ones_like(tokens))[0]]
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
        for prompt in PROMPTS:
            ids = chat_tokens(tokenizer, prompt)
            answer = model.generate(torch.tensor([ids]), max_new_tokens=ANSWER, do_sample=False)[0, len(ids) :]
            chats.append({"text": prompt, "ids": ids, "answer": tokenizer.decode(answer, skip_special_tokens=True)})
    (folder / "expected.json").write_text(json.dumps({"texts": cases, "chats": chats, "tokens": ANSWER}) + "\n")
