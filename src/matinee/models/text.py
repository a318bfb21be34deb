"""Synopses and other descriptions, as words and as vectors."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from matinee.data.terms import NOT_DESCRIPTIVE, words_of
from matinee.errors import MatineeError
from matinee.extras import optional
from matinee.kernels.types import Floats, Indices
from matinee.workers import Workers, batches

Pretrained = Annotated[
    str, Field(description="For sentences: a Hugging Face name or a folder, with tokenizer.json and onnx/model.onnx.")
]
MINILM = "Xenova/all-MiniLM-L6-v2"
"""The ONNX build of sentence-transformers/all-MiniLM-L6-v2."""

_MAX_TOKENS = 256


def descriptions(catalogue: pl.DataFrame) -> pl.Series:
    """Each item's categories and then its prose, as one text."""
    table = catalogue.drop(NOT_DESCRIPTIVE, strict=False)
    parts = [pl.lit(column).list.head(8).list.join(", ") for column in table if column.dtype == pl.List]
    parts += [pl.lit(column) for column in table if column.dtype == pl.String]
    if not parts:
        raise MatineeError("The catalogue has no text or categories to read. Give one that has with --items.")
    return pl.select(pl.concat_str(parts, separator=". ", ignore_nulls=True)).to_series()


def word_table(catalogue: pl.DataFrame, height: int, length: int, vocabulary: int) -> Indices:
    """The first `length` common words of each item's prose, in order, numbered from 1 and padded with 0."""
    table = np.zeros((height, length), np.int32)
    prose = [pl.lit(column) for column in catalogue.drop(NOT_DESCRIPTIVE, strict=False) if column.dtype == pl.String]
    if prose:
        words = words_of(pl.select(pl.concat_str(prose, separator=" ", ignore_nulls=True)).to_series())
        pairs = words.to_frame("word").with_row_index("row").explode("word").drop_nulls()
        common = pairs["word"].value_counts().filter(pl.col("count") > 2).sort("count", "word", descending=True)
        pairs = pairs.join(common.head(vocabulary - 1).with_row_index(offset=1), on="word", maintain_order="left")
        pairs = pairs.with_columns(place=pl.int_range(pl.len()).over("row")).filter(pl.col("place") < length)
        table[pairs["row"], pairs["place"]] = pairs["index"]
    return table[:, : table.any(axis=0).sum()]


def document_vectors(texts: pl.Series, size: int, epochs: int, seed: int) -> Floats:
    """Paragraph vectors (Le and Mikolov, 2014). One thread, since gensim's updates race."""
    doc2vec = optional("gensim.models.doc2vec", "embeddings", "doc2vec")
    documents = [doc2vec.TaggedDocument(words or [], [at]) for at, words in enumerate(words_of(texts).to_list())]
    model = doc2vec.Doc2Vec(dm=0, vector_size=size, min_count=2, sample=0, epochs=epochs, seed=seed, workers=1)
    model.build_vocab(documents)
    if not len(model.wv):
        raise MatineeError("doc2vec needs descriptions that have words in common.")
    model.train(documents, total_examples=len(documents), epochs=epochs)
    known = [any(word in model.wv for word in document.words) for document in documents]
    return model.dv.vectors * np.array(known)[:, None]


def sentence_vectors(texts: pl.Series, source: str, workers: Workers) -> Floats:
    """A pretrained transformer's mean output over each text's tokens."""
    runtime, tokenizers = (optional(name, "embeddings", "Reading sentences") for name in ("onnxruntime", "tokenizers"))
    tokenizer = tokenizers.Tokenizer.from_file(_file(source, "tokenizer.json")).compile()
    lengths = {"padding": tokenizers.Padding(), "truncation": tokenizers.Truncation(_MAX_TOKENS)}
    options = runtime.SessionOptions()
    options.intra_op_num_threads = workers.threads
    session = runtime.InferenceSession(_file(source, "onnx/model.onnx"), options, ["CPUExecutionProvider"])
    order, parts = texts.str.len_bytes().arg_sort(), []
    for rows in workers.track("Reading the descriptions", batches(len(texts), 32)):
        encodings = tokenizer.encode_batch(texts[order[rows]].to_list(), **lengths)
        tokens, mask = (np.array([getattr(each, part) for each in encodings]) for part in ("ids", "attention_mask"))
        given = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
        states = session.run(None, {wanted.name: given[wanted.name] for wanted in session.get_inputs()})[0]
        parts.append(np.einsum("rt,rtd->rd", mask / mask.sum(axis=1, keepdims=True), states))
    return (np.concatenate(parts)[np.argsort(order)] * (texts != "").to_numpy()[:, None]).astype(np.float32)


def _file(source: str, name: str) -> str:
    if (folder := Path(source).expanduser()).is_dir():
        if not (folder / name).is_file():
            raise MatineeError(f"{source} has no {name}. A sentence model needs tokenizer.json and onnx/model.onnx.")
        return str(folder / name)
    hub = optional("huggingface_hub", "embeddings", "Fetching a sentence model")
    try:
        return hub.hf_hub_download(source, name)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise MatineeError(f"{source} is no folder, and Hugging Face did not give its {name}: {cause}") from None
