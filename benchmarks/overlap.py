"""The overlap metrics beside their peers, on one core: python benchmarks/overlap.py DATA_FOLDER [--rows N]

evalkit is timed through `ek.evaluate`, from DataFrame to summary; a peer, on ready lists of strings. Times are CPU
seconds, the best of three for any that take under two seconds. It takes about six minutes.
Needs rouge-rust and bleuscore.
"""

import argparse
import os
import time
from functools import partial

os.environ |= {"RAYON_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}

import bleuscore
import fast_rouge
import numpy as np
import pandas as pd
from corpus import pairs, read
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF

import evalkit as ek
from evalkit.metrics import Metric

ROUGE = ["rouge_1", "rouge_2", "rouge_l"]
ROUGE_TYPES = ["rouge1", "rouge2", "rougeL"]


def timed(function):
    times = []
    while len(times) < 3 and min(times, default=0) < 2:
        started = time.process_time()
        value = function()
        times.append(time.process_time() - started)
    return min(times), value


def ours(table, names, **options):
    result = ek.evaluate(table, [Metric(name=name, **options) for name in names], progress=False)
    assert not result.summary["failed"].any()
    return result.table.filter(like="/score").to_numpy()


def rouge_score(types, responses, references, stems=False):
    score = RougeScorer(types, use_stemmer=stems).score
    return [[each.fmeasure for each in score(*pair).values()] for pair in zip(references, responses, strict=True)]


def rouge_rust(responses, references):
    flat = fast_rouge.score_batch_flat(references, responses)
    return np.column_stack([flat.rouge1_fmeasure, flat.rouge2_fmeasure, flat.rougeL_fmeasure])


def sacrebleu(make, responses, references):
    metric = make()
    return [
        [metric.sentence_score(text, [other]).score / 100] for text, other in zip(responses, references, strict=True)
    ]


def rust_bleu(responses, references):
    return [[bleuscore.compute([[other]], [text])["bleu"]] for text, other in zip(responses, references, strict=True)]


def against_peers(folder, rows):
    news, german = pairs(folder, "summeval", rows), pairs(folder, "wmt24_en_de", rows)
    lines = news.apply(lambda texts: texts.str.replace(" . ", " .\n"))
    plain, stemmed = partial(rouge_score, ROUGE_TYPES), partial(rouge_score, ROUGE_TYPES, stems=True)
    intl = partial(sacrebleu, partial(BLEU, tokenize="intl", effective_order=True))
    default = partial(sacrebleu, partial(BLEU, effective_order=True))
    cases = [  # The first peer is the reference.
        ("ROUGE-1, 2 and L", news, ROUGE, {}, {"rouge-score": plain, "rouge-rust": rouge_rust}),
        ("The same, stemmed", news, ROUGE, {"use_stemmer": True}, {"rouge-score": stemmed}),
        ("ROUGE-Lsum", lines, ["rouge_l_sum"], {}, {"rouge-score": partial(rouge_score, ["rougeLsum"])}),
        ("BLEU", german, ["bleu"], {}, {"sacreBLEU intl": intl, "sacreBLEU 13a": default, "bleuscore": rust_bleu}),
        ("chrF", german, ["chrf"], {}, {"sacreBLEU": partial(sacrebleu, CHRF)}),
    ]
    print(
        f"| {rows:,} pairs | evalkit, rows/s | Peer | Peer, rows/s | Ratio | Largest gap |\n|---|--:|---|--:|--:|--:|"
    )
    for title, table, names, options, peers in cases:
        seconds, scores = timed(partial(ours, table, names, **options))
        if names[0].startswith("rouge"):  # rouge-score drops letters outside ASCII, so agree on a tokeniser.
            scores = ours(table, names, tokenize="ascii", **options)
        for number, (peer, function) in enumerate(peers.items()):
            theirs, expected = timed(partial(function, table["response"].tolist(), table["reference"].tolist()))
            gap = "" if number else f"{np.abs(scores - expected).max():.0e}"
            pace, their_pace = rows / seconds, rows / theirs
            speeds = f"{pace:,.0f} | {peer} | {their_pace:,.0f} | {pace / their_pace:.1f}x"
            print(f"| {title} | {speeds} | {gap} |", flush=True)


def by_script(folder, rows):
    texts = {
        "English": pairs(folder, "iris_ko_en", rows, "en"),
        "Korean": pairs(folder, "iris_ko_en", rows, "ko"),
        "Chinese": pairs(folder, "wmt24_en_zh", rows),
        "Japanese": pairs(folder, "wmt24_en_ja", rows),
    }
    print("\n| ns per character | ROUGE-1, 2 and L | BLEU | chrF |\n|---|--:|--:|--:|")
    for language, table in texts.items():
        characters = sum(table[column].str.len().sum() for column in table)
        costs = [timed(partial(ours, table, names))[0] / characters * 1e9 for names in (ROUGE, ["bleu"], ["chrf"])]
        print(f"| {language} | {' | '.join(f'{cost:.0f}' for cost in costs)} |", flush=True)


def extremes(folder):
    news, bundle = (
        pairs(folder, "summeval", 6000),
        ["exact_match", "bleu", "rouge_1", "rouge_2", "rouge_l", "rouge_l_sum"],
    )
    huge = pd.DataFrame({column: [" ".join(" ".join(news[column]).split()[:100_000])] for column in news})
    cases = {
        "Ten rows": news[:10],
        "One row of 100,000 words a side": huge,
        "The same, a sentence to a line": huge.apply(lambda texts: texts.str.replace(" . ", " .\n")),
    }
    print("\n| Exact match, BLEU and four ROUGEs | ms |\n|---|--:|")
    for title, table in cases.items():
        print(f"| {title} | {timed(partial(ours, table, bundle))[0] * 1000:,.0f} |", flush=True)


def known_figures(folder):
    print("\n| File | Candidate | Corpus BLEU | Corpus chrF |\n|---|---|--:|--:|")
    files = {"wmt24_en_de": "13a", "wmt24_en_ja": "char", "wmt24_en_zh": "zh", "iris_ko_en": "13a"}
    for name, tokenize in files.items():
        rows = [row for row in read(folder, name) if row["target_lang"] != "en"]
        result = ek.evaluate(rows, [Metric(name="bleu", tokenize=tokenize), "chrf"], columns={"candidate": "model"})
        for model, figures in result.figures.items():
            print(f"| {name} | {model} | {100 * figures['bleu/corpus']:.2f} | {100 * figures['chrf/corpus']:.2f} |")
    means = ours(pd.DataFrame(read(folder, "summeval")), ROUGE).mean(axis=0)
    print("\nSummEval, mean ROUGE-1, 2 and L:", *(f"{mean:.4f}" for mean in means))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--rows", type=int, default=50_000)
    arguments = parser.parse_args()
    known_figures(arguments.folder)
    print()
    against_peers(arguments.folder, arguments.rows)
    by_script(arguments.folder, arguments.rows // 5)
    extremes(arguments.folder)
