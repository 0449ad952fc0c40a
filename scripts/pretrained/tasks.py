"""For each model: its calibration data, the original's results, and the task's measure of a file in lathe."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Protocol

import jiwer
import numpy as np
import soundfile
import torch
import transformers

from . import catalog
from .expected import chat_tokens, embed
from .session import Session


def public_text(path: str) -> str:
    """Reads a text in the public domain that comes with Go."""
    root = subprocess.run(["go", "env", "GOROOT"], capture_output=True, text=True, check=True).stdout.strip()
    return (Path(root) / "src" / path).read_text()


def opticks() -> tuple[list[str], list[str]]:
    """The longer paragraphs of Newton's Opticks: its first half to test on, and its second to calibrate on."""
    paragraphs = [" ".join(text.split()) for text in public_text("testdata/Isaac.Newton-Opticks.txt").split("\n\n")]
    paragraphs = [text for text in paragraphs if len(text) > 300]
    return paragraphs[: len(paragraphs) // 2], paragraphs[len(paragraphs) // 2 :]


class Task(Protocol):
    columns: tuple[str, ...]

    def calibration(self) -> dict[str, Any]: ...

    def original(self) -> list[str]: ...

    def measure(self, session: Session) -> tuple[list[str], bool]:
        """The figures, and whether the results are the original's."""


class Embedding:
    columns: tuple[str, ...] = ("Mean cosine", "Least cosine", "Largest difference")

    def __init__(self) -> None:
        source = catalog.download("minilm")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        texts = opticks()[0][:64]
        # Clauses and whole paragraphs together, so that a batch has much padding.
        texts = [text.split(",")[0] if index % 2 else text for index, text in enumerate(texts)]
        self.batches = [self.tokenize(texts[start : start + 8]) for start in range(0, len(texts), 8)]
        model = transformers.AutoModel.from_pretrained(source)
        self.wanted = np.concatenate([embed(model, **batch) for batch in self.batches])

    def tokenize(self, texts: list[str]) -> dict[str, Any]:
        encoded = self.tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="np")
        return {"tokens": encoded["input_ids"].astype("int32"), "mask": encoded["attention_mask"].astype("int32")}

    def calibration(self) -> dict[str, Any]:
        return self.tokenize(opticks()[1][:32])

    def original(self) -> list[str]:
        return ["", "", ""]

    def measure(self, session: Session) -> tuple[list[str], bool]:
        got = np.concatenate([session.call("serving_default", **batch)["embedding"] for batch in self.batches])
        cosines, difference = (got * self.wanted).sum(1), np.abs(got - self.wanted).max()
        return [f"{cosines.mean():.5f}", f"{cosines.min():.5f}", f"{difference:.1e}"], bool(difference < 1e-5)


def words(text: str) -> str:
    return " ".join(re.findall(r"[a-z0-9']+", text.lower()))


def word_errors(wanted: list[str], got: list[str]) -> int:
    edits = jiwer.process_words(list(map(words, wanted)), list(map(words, got)))
    return edits.substitutions + edits.deletions + edits.insertions


class Transcription:
    columns: tuple[str, ...] = ("Word errors", "Words unlike the original's")
    LONGEST = 128

    def __init__(self) -> None:
        source = catalog.download("whisper")
        self.processor = transformers.AutoProcessor.from_pretrained(source)
        speech = public_text("compress/testdata/gettysburg.txt").split()
        self.texts = [" ".join(part) for part in np.array_split(speech, 5)]
        self.clips = [self.speak(text) for text in self.texts]
        model = transformers.WhisperForConditionalGeneration.from_pretrained(source)
        self.rules = model.generation_config
        options = {"language": "en", "task": "transcribe", "max_new_tokens": self.LONGEST}
        self.wanted = [self.text(model.generate(torch.tensor(clip), **options)[0]) for clip in self.clips]

    def speak(self, text: str) -> np.ndarray:
        with tempfile.NamedTemporaryFile(suffix=".wav") as file:
            subprocess.run(["flite", "-voice", "slt", "-t", text, "-o", file.name], check=True)
            samples, rate = soundfile.read(file.name)
        return self.processor(samples, sampling_rate=rate, return_tensors="np").input_features

    def text(self, tokens: Any) -> str:
        return self.processor.tokenizer.decode(tokens, skip_special_tokens=True)

    def calibration(self) -> dict[str, Any]:
        return {"features": np.concatenate([self.speak(text[:400]) for text in opticks()[1][:4]])}

    def transcribe(self, session: Session, clip: np.ndarray) -> str:
        session.call("encode", features=clip)
        prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
        tokens = self.processor.tokenizer.convert_tokens_to_ids(prompt)
        for position in range(len(prompt) - 1 + self.LONGEST):
            logits = session.feed("decode", [tokens[position]], position)["logits"][0]
            if position + 1 < len(prompt):
                continue
            logits[self.rules.suppress_tokens] = -np.inf
            if position + 1 == len(prompt):
                logits[self.rules.begin_suppress_tokens] = -np.inf
            tokens.append(int(logits.argmax()))
            if tokens[-1] == self.rules.eos_token_id:
                break
        return self.text(tokens)

    def figures(self, got: list[str]) -> list[str]:
        count = len(words(" ".join(self.texts)).split())
        return [f"{word_errors(self.texts, got)} in {count}", str(word_errors(self.wanted, got))]

    def original(self) -> list[str]:
        return self.figures(self.wanted)

    def measure(self, session: Session) -> tuple[list[str], bool]:
        got = [self.transcribe(session, clip) for clip in self.clips]
        return self.figures(got), got == self.wanted


class Generation:
    columns: tuple[str, ...] = ("Perplexity", "Same likeliest token", "Same greedy tokens")
    WINDOW, ANSWER = 1024, 48

    def __init__(self) -> None:
        source = catalog.download("smollm")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        tokens = self.tokenize(opticks()[0], self.WINDOW + 1)
        self.window, self.next = tokens[:-1], tokens[1:]
        model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
        with torch.no_grad():
            logits = model(torch.tensor(self.window[None])).logits[0]
        self.perplexity, self.likeliest = self.judge(logits)
        self.prompt = chat_tokens(self.tokenizer, "Why is the sky blue?")
        answer = model.generate(torch.tensor([self.prompt]), max_new_tokens=self.ANSWER, do_sample=False)
        self.answer = answer[0, len(self.prompt) :].tolist()

    def tokenize(self, paragraphs: list[str], count: int) -> np.ndarray:
        return np.array(self.tokenizer.encode("\n\n".join(paragraphs[:40]), verbose=False)[:count], "int32")

    def judge(self, logits: torch.Tensor) -> tuple[float, np.ndarray]:
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(self.next).long())
        return float(loss.exp()), logits.numpy().argmax(1)

    def calibration(self) -> dict[str, Any]:
        tokens = self.tokenize(opticks()[1], 2048).reshape(-1, catalog.CHUNK)
        return {"tokens": tokens, "position": np.zeros(len(tokens), "int32")}

    def original(self) -> list[str]:
        return [f"{self.perplexity:.2f}", "", ""]

    def same_greedy_tokens(self, session: Session) -> int:
        """How many tokens of the answer come before the first that differs."""
        session.feed("prefill", np.resize(self.prompt, catalog.CHUNK), 0)
        token = self.prompt[-1]
        for count, wanted in enumerate(self.answer):
            token = int(session.feed("decode", [token], len(self.prompt) - 1 + count)["logits"].argmax())
            if token != wanted:
                return count
        return len(self.answer)

    def measure(self, session: Session) -> tuple[list[str], bool]:
        chunks = [
            session.feed("score", self.window[start : start + catalog.CHUNK], start)["logits"]
            for start in range(0, self.WINDOW, catalog.CHUNK)
        ]
        perplexity, likeliest = self.judge(torch.from_numpy(np.concatenate(chunks)))
        same = self.same_greedy_tokens(session)
        figures = [f"{perplexity:.2f}", f"{np.mean(likeliest == self.likeliest):.1%}", f"{same} of {len(self.answer)}"]
        return figures, same == len(self.answer) and abs(perplexity / self.perplexity - 1) < 1e-4


TASKS: dict[str, type[Task]] = {"minilm": Embedding, "whisper": Transcription, "smollm": Generation}
