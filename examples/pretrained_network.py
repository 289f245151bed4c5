"""A frozen pretrained network as the feature map: sentence embeddings, then transfer between small text datasets.

The network is all-MiniLM-L6-v2 (Apache 2.0), downloaded from Hugging Face. It needs libraries that regretopt does not:

    pip install onnxruntime "tokenizers<1" huggingface_hub
    python examples/pretrained_network.py

The reviews and their ratings are made up from templates. The target has 12 restaurant reviews, which use few of the
words that its test reviews do. Three sources review other things, and a fourth stores its ratings upside down.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from sklearn.linear_model import RidgeCV
from tokenizers import Tokenizer

from regretopt import TransferRegressor, load

MODEL = "Xenova/all-MiniLM-L6-v2"
WORDS = [
    "awful dreadful terrible horrible appalling abysmal",
    "poor disappointing mediocre weak lacking underwhelming",
    "average okay ordinary acceptable passable adequate",
    "good pleasant nice solid enjoyable satisfying",
    "superb excellent outstanding wonderful fantastic brilliant",
]
SUBJECTS = {
    "restaurants": "soup waiter dessert menu wine",
    "hotels": "room breakfast lobby bed view",
    "films": "plot acting soundtrack ending script",
    "phones": "screen battery camera speaker keyboard",
    "upside down": "course teacher textbook exam lecture",
}
TEMPLATES = ["The {} was {}.", "We found the {} {}.", "Honestly, the {} is just {}.", "I would call their {} {}."]


def embedder():
    """A function from sentences to their (n, 384) mean token vectors."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed(sentences):
        encoded = tokenizer.encode_batch(list(sentences))
        ids, mask = (np.array([getattr(each, name) for each in encoded]) for name in ("ids", "attention_mask"))
        tokens = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        return (tokens * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)

    return embed


def reviews(topic, count, rng):
    stars = rng.integers(5, size=count)
    subjects = SUBJECTS[topic].split()
    texts = [rng.choice(TEMPLATES).format(rng.choice(subjects), rng.choice(WORDS[k].split())) for k in stars]
    return texts, (5 - stars if topic == "upside down" else 1 + stars) + 0.3 * rng.standard_normal(count)


def main():
    embed, rng = embedder(), np.random.default_rng(0)
    data = {topic: reviews(topic, 12 if topic == "restaurants" else 200, rng) for topic in SUBJECTS}
    texts, ratings = (np.concatenate(column) for column in zip(*data.values(), strict=True))
    topics = [topic for topic, (_, values) in data.items() for _ in values]
    model = TransferRegressor("restaurants", features=embed).fit(texts, ratings, sample_domain=topics)
    print(model.report())

    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "reviews.safetensors"))
        model = load(path, features=embed)  # files hold no code, so the network is passed again
    new_texts, new_ratings = reviews("restaurants", 300, rng)
    U, new, penalties = embed(texts), embed(new_texts), np.logspace(-3, 3, 13)
    for name, predictions in {
        "ridge on the target alone": RidgeCV(penalties).fit(U[:12], ratings[:12]).predict(new),
        "ridge on all rows": RidgeCV(penalties).fit(U, ratings).predict(new),
        "TransferRegressor": model.predict(new_texts),
    }.items():
        print(f"{name:28}test mean squared error {np.mean((predictions - new_ratings) ** 2):.2f}")


if __name__ == "__main__":
    main()
