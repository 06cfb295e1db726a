"""Whether a response gives the reference answer: exactly, word for word, or by word stems in order."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np

from evalkit.data.dataset import Dataset
from evalkit.metrics.metric import BatchMetric
from evalkit.metrics.overlap.pairs import Pairs, f_measure
from evalkit.metrics.overlap.tokenizers import answer_tokenizer, rouge_tokenizer
from evalkit.metrics.overlap.tokens import porter_stemmer
from evalkit.metrics.verdict import PASS_OR_FAIL, Scale, Scores


class ExactMatch(BatchMetric):
    """1 if the response equals any reference, after Unicode NFC and trimming outer whitespace; otherwise 0.

    >>> import evalkit as ek
    >>> rows = [{"response": " NYC", "reference": ["New York", "NYC"]}, {"response": "rome", "reference": ["Rome"]}]
    >>> ek.evaluate(rows, ["exact_match"]).table["exact_match/score"].tolist()
    [1.0, 0.0]
    """

    kind = "exact_match"
    portable = True

    @property
    def scale(self) -> Scale:
        return PASS_OR_FAIL

    def score_batch(self, rows: Dataset) -> Scores:
        pairs = rows.once(Pairs)
        trimmed = np.array([text.strip() for text in pairs.texts], object)
        return pairs.best_scores((trimmed[0::2] == trimmed[1::2]).astype(float))


class TokenF1(BatchMetric):
    """SQuAD's F1 of the words in a short answer, from 0 to 1, against the best of a row's references.

    Case, punctuation, word order and the articles "a", "an" and "the" do not count.

    >>> import evalkit as ek
    >>> ek.evaluate([{"response": "The U.S. Navy!", "reference": "US navy"}], ["token_f1"]).metrics["token_f1/mean"]
    1.0
    """

    kind = "token_f1"
    portable = True

    def score_batch(self, rows: Dataset) -> Scores:
        pairs = rows.once(Pairs)
        overlap = pairs.overlap(answer_tokenizer())
        responses, references = overlap.response_lengths, overlap.reference_lengths
        both_empty = responses + references == 0  # SQuAD's way of saying that there rightly is no answer.
        return pairs.best_scores(np.where(both_empty, 1.0, f_measure(overlap.matches(1), responses, references)))


class Meteor(BatchMetric):
    """nltk's METEOR, from 0 to just under 1, against the best of a row's references.

    Words match exactly or by Porter stem. Synonyms do not, since WordNet would have to be downloaded.

    >>> import evalkit as ek
    >>> rows = [{"response": "dogs barking loudly", "reference": "dog barks loudly"}]
    >>> round(ek.evaluate(rows, ["meteor"]).metrics["meteor/mean"], 3)
    0.981
    """

    kind = "meteor"
    portable = True

    def score_batch(self, rows: Dataset) -> Scores:
        from nltk.translate.meteor_score import single_meteor_score

        pairs = rows.once(Pairs)
        tokens = pairs.overlap(rouge_tokenizer()).tokens
        words = np.array(tokens.spell(), object).take(tokens.ids).tolist()
        texts = [words[start:end] for start, end in pairwise(tokens.bounds.tolist())]
        stemmer, no_synonyms = SimpleNamespace(stem=porter_stemmer()), SimpleNamespace(synsets=lambda word: ())
        values = [
            single_meteor_score(reference, response, str, stemmer, no_synonyms)
            for response, reference in zip(texts[0::2], texts[1::2], strict=True)
        ]
        return pairs.best_scores(np.array(values, float))
