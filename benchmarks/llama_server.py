"""The OpenAI-compatible judge against a real llama-server, with a small model converted from the hub.

    micromamba create -y -p llama -c conda-forge llama.cpp
    pip install gguf safetensors ml_dtypes huggingface_hub
    python -m benchmarks.llama_server llama/bin/llama-server

It checks the plumbing (schemas, one slot, token counts, the context limit, a bad key), not the tiny model's judgment.
"""

import argparse
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import evalkit as ek

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "key-for-this-benchmark"
CONTEXT = 2048


def convert(target):
    """Write the model as GGUF. The packaged build has no converter, and a Llama model needs little of one."""
    import gguf
    import ml_dtypes  # noqa: F401  Teaches numpy bfloat16.
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        folder = Path(hf_hub_download(MODEL, name)).parent
    config, tokenizer = (json.loads((folder / name).read_bytes()) for name in ("config.json", "tokenizer.json"))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    vocabulary, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in load_file(folder / "model.safetensors").items():
        weights = stored.astype("float32")
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, where the hub's layout has halves.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(program, model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --parallel 1 --threads 1 --ctx-size {CONTEXT} --api-key {KEY}".split()
    server = subprocess.Popen([program, "--model", model, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        server.wait()


def check(url, cache):
    judge = ek.judges.OpenAI("smollm2", base_url=url, api_key=KEY, price=(0, 0))
    asked = ek.run_inference([{"prompt": "What is the capital of France?"}], judge, cache=cache, progress=False)
    print("inference:", asked["response"][0][:60])
    rows = ek.example("rag").head(4).assign(baseline_response="I do not know.")
    for metric in ("fluency", "pairwise_quality", "grounding", "general_quality"):
        options = {"judge": judge, "cache": cache, "votes": 1, "progress": False}
        forecast, started = ek.estimate(rows, [metric], **options), time.perf_counter()
        result = ek.evaluate(rows, [metric], **options)
        errors = result.table[f"{metric}/error"].dropna()
        print(f"{metric}: {len(rows) - len(errors)} of {len(rows)} scored in {time.perf_counter() - started:.0f} s")
        print(
            f"  forecast {forecast.calls} calls, {forecast.input_tokens} input tokens; {result.usage}",
            *errors,
            sep="\n  ",
        )
        assert len(errors) or ek.evaluate(rows, [metric], **options).usage.calls == 0
    print("model version:", result.versions)

    long = ek.evaluate([{"prompt": "Repeat.", "response": "word " * 2 * CONTEXT}], ["fluency"], **options)
    print("long row:", error := long.table["fluency/error"][0])
    assert "too long" in error
    try:
        ek.evaluate(rows, ["fluency"], judge=ek.judges.OpenAI("smollm2", base_url=url, api_key="wrong"), cache=False)
    except ek.JudgeError as refusal:
        print("bad key:", refusal)
    else:
        raise AssertionError("A wrong key was taken.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the llama-server executable")
    parser.add_argument("--gguf", type=Path, help="keep the converted model here, and reuse it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = arguments.gguf or Path(scratch, "smollm2.gguf")
        if not model.exists():
            convert(model)
        with serving(arguments.program, model) as url:
            check(url, Path(scratch, "cache"))
