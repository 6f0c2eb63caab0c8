"""The duplicate search compares a record's content, and ignores its identity."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from duplicate_helpers import assert_duplicates_stay_together, count_leaked_rows, get_sklearn_test_rows, make_sentences
from helpers import parts, write

import dataset_split as ds

# Below and above the size at which fingerprints select the candidates.
parametrize_sizes = pytest.mark.parametrize("distinct_count", [40, 1200])


def get_original_indices(distinct_count):
    return [*range(distinct_count), *range(30), *range(10)]


def write_jsonl(records):
    return write("".join(json.dumps(record) + "\n" for record in records), "data.jsonl")


def make_turns(prompt, response, field_names=("role", "content"), roles=("system", "user", "assistant")):
    texts = (f"Be {response[:6]}.", prompt, response)
    return [dict(zip(field_names, turn, strict=True)) for turn in zip(roles, texts, strict=True)]


CHAT_SCHEMAS = {
    "messages": lambda prompt, response: {"messages": make_turns(prompt, response), "model": response[:6]},
    "sharegpt": lambda prompt, response: {
        "conversations": make_turns(prompt, response, ("from", "value"), ("system", "human", "gpt"))
    },
    "preference": lambda prompt, response: {"prompt": prompt, "chosen": response, "rejected": response[::-1]},
    "implicit prompt": lambda prompt, response: {
        "chosen": make_turns(prompt, response),
        "rejected": make_turns(prompt, response[::-1]),
    },
}


@pytest.mark.parametrize(
    ("schema", "format_name", "distinct_count"),
    [
        *((schema, "jsonl", 40) for schema in CHAT_SCHEMAS),
        ("messages", "parquet", 1200),
        ("sharegpt", "csv", 1200),
        ("preference", "jsonl", 1200),
    ],
)
def test_chats_with_one_prompt_stay_together(schema, format_name, distinct_count):
    original_indices = get_original_indices(distinct_count)
    prompts = make_sentences(distinct_count, 4)
    responses = make_sentences(len(original_indices), 40, seed=1)
    records = [
        CHAT_SCHEMAS[schema](prompts[index], text) for index, text in zip(original_indices, responses, strict=True)
    ]
    data_path = f"data.{format_name}"
    if format_name == "jsonl":
        write_jsonl(records)
    elif format_name == "parquet":
        pq.write_table(pa.Table.from_pylist(records), data_path, compression="none")
    else:
        pd.DataFrame(records).to_csv(data_path, index=False)
    assert_duplicates_stay_together(data_path, original_indices)


def test_very_common_short_prompt_is_a_coincidence():
    prompts = make_sentences(150, 8) + ["Hi"] * 50
    records = map(CHAT_SCHEMAS["messages"], prompts, make_sentences(200, 20), strict=True)
    assert parts(ds.split(write_jsonl(records)))["test"] == get_sklearn_test_rows(200)


def test_short_prompts_that_all_have_many_responses_stay_together():
    records = map(CHAT_SCHEMAS["messages"], make_sentences(12, 4) * 32, make_sentences(384, 5), strict=True)
    assert count_leaked_rows(ds.split(write_jsonl(records)), list(range(12)) * 32) == 0


def test_one_prompt_about_different_images_is_no_duplicate():
    prompts = make_sentences(4, 14) * 25
    records = [{"image": f"{index}.jpg", "messages": make_turns(prompt, "yes")} for index, prompt in enumerate(prompts)]
    assert parts(ds.split(write_jsonl(records)))["test"] == get_sklearn_test_rows(100)


def test_column_named_messages_without_turns_is_ordinary_content():
    records = [{"messages": index % 20, "score": index / 7} for index in range(100)]
    assert parts(ds.split(write_jsonl(records)))["test"] == get_sklearn_test_rows(100)


@parametrize_sizes
def test_fasta_is_compared_by_sequence_in_any_case_and_width(distinct_count):
    sequences = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (distinct_count, 240))]
    original_indices = get_original_indices(distinct_count)
    records = []
    for row_index, original_index in enumerate(original_indices):
        sequence = sequences[original_index]
        if row_index >= distinct_count:
            sequence = f"{sequence[:60]}\n{sequence[60:]}".lower()
        records.append(f">s{row_index} entry {row_index}\n{sequence}\n")
    assert_duplicates_stay_together(write("".join(records), "data.fasta"), original_indices)


@parametrize_sizes
def test_conllu_is_compared_without_comments(distinct_count):
    sentences = make_sentences(distinct_count, 14)
    original_indices = get_original_indices(distinct_count)
    blocks = []
    for row_index, original_index in enumerate(original_indices):
        lines = [f"{number}\t{word}\t_\tNOUN\n" for number, word in enumerate(sentences[original_index].split(), 1)]
        blocks.append(f"# sent_id = {row_index}\n#source={row_index}\n{''.join(lines)}\n")
    assert_duplicates_stay_together(write("".join(blocks), "data.conllu"), original_indices)


def test_conll_hashtag_is_a_token():
    body = "".join(f"{word}\tO\n" for word in make_sentences(1, 12)[0].split())
    data_path = write("".join(f"#tag{index}\tO\n{body}\n" for index in range(40)), "data.conll")
    assert ds.split(data_path).manifest["copies"]["rows"] == 0


def test_coco_is_compared_by_file_name():
    original_indices = get_original_indices(40)
    images = [{"id": row_index, "file_name": f"{index}.jpg"} for row_index, index in enumerate(original_indices)]
    annotations = [{"id": index, "image_id": index, "category_id": index % 3} for index in range(len(images))]
    data_path = write(json.dumps({"images": images, "annotations": annotations}), "data.json")
    assert_duplicates_stay_together(data_path, original_indices)


@parametrize_sizes
@pytest.mark.parametrize("is_list", [False, True])
def test_hugging_face_media_is_compared_by_bytes(distinct_count, is_list):
    rng = np.random.default_rng(0)
    contents = [rng.bytes(300) for _ in range(distinct_count)]
    original_indices = get_original_indices(distinct_count)
    images = [
        {"bytes": contents[index], "path": f"{row_index}.png"} for row_index, index in enumerate(original_indices)
    ]
    pq.write_table(pa.table({"image": [[image] for image in images] if is_list else images}), "data.parquet")
    assert_duplicates_stay_together("data.parquet", original_indices)


def test_hugging_face_media_without_bytes_is_compared_by_path():
    media_type = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    images = pa.array([{"bytes": None, "path": f"{index}.png"} for index in range(100)], media_type)
    assert ds.split(pa.table({"image": images})).manifest["copies"]["rows"] == 0


def test_directory_is_compared_by_primary_media_file():
    for index in range(12):
        write(f"image {index % 11}", f"images/{index}.jpg")
        write("blank mask", f"images/{index}.png")
        write(str(index % 2), f"images/{index}.cls")
    assert ds.split("images").manifest["copies"] == {"rows": 2, "sets": 1, "separated": 0}
