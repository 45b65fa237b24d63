"""What a model's cosines mean, found by trying it on texts whose answers are known.

One model gives unrelated texts 0.1 and another 0.8, so no fixed cosine can say what is relevant. Likeness is instead
counted from what chance gives, as 0, to what a task's own lesson typically gets, as 1.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from harness.search.chosen import ModelError
from harness.search.encoder import Encoder

if TYPE_CHECKING:
    from harness.search.embedding import Vectors

# Tasks, each with its lesson and unrelated to the others.
PAIRS = {
    "The linter rejects my file": "Run the formatter before the style check, which fails on unsorted imports.",
    "Users are logged out after a few minutes": "Sessions end early unless the access token is refreshed in time.",
    "The address is already in use": "An old process may still hold the port; stop it before starting the server.",
    "Fetch every record from the API": "The endpoint returns fifty items a page, so follow the cursor to the end.",
    "The script cannot be executed": "Shell files lose their permission to run when they are unpacked from a zip.",
    "Publish a new version of the package": "Update the changelog and tag the commit before making a release.",
    "Two threads wait for each other forever": "Always take the locks in the same order, to avoid a deadlock.",
    "The layout is broken on small screens": "Use relative widths in the stylesheet, so that pages fit on a phone.",
    "Where do I put the access key?": "Credentials belong in the vault, and never in the repository.",
    "Make the video start sooner": "Playback begins faster when the stream is cut into short segments.",
    "The sensor gives noisy readings": "Average ten measurements, since the thermometer's signal jumps about.",
    "Ask someone to look at my change": "A pull request needs two reviewers, and should be small.",
}
# About nothing that an agent works on. A model that does not know a language finds any two texts in it alike, and
# shows it here.
DECOYS = (
    "The soup tastes better if the onions are browned slowly first.",
    "Die Rosen müssen im Frühjahr geschnitten werden, sonst blühen sie nicht.",
    "La sopa sabe mejor si se doran las cebollas antes de añadir el agua.",
    "Il faut tailler les rosiers au printemps, sinon ils ne fleurissent pas.",
    "Zupa smakuje lepiej, jeśli najpierw powoli podsmaży się cebulę.",
    "Güller ilkbaharda budanmazsa yazın çiçek açmaz.",
    "Món súp sẽ ngon hơn nếu phi hành trước khi cho nước vào.",
    "Розы нужно обрезать весной, иначе они не будут цвести.",
    "Η σούπα γίνεται πιο νόστιμη αν τσιγαρίσεις πρώτα τα κρεμμύδια.",
    "يجب تقليم الورد في الربيع وإلا فلن يزهر.",
    "המרק טעים יותר אם מטגנים קודם את הבצל.",
    "गुलाब की छंटाई वसंत में करनी चाहिए, नहीं तो फूल नहीं आते।",
    "ซุปจะอร่อยขึ้นถ้าผัดหัวหอมก่อน",
    "玫瑰要在春天修剪，不然就不会开花。",
    "玉ねぎを先にゆっくり炒めると、スープがおいしくなります。",
    "장미는 봄에 가지를 치지 않으면 꽃이 피지 않습니다.",
)


class Yardstick(NamedTuple):
    tasks: "Vectors"
    lessons: "Vectors"
    decoys: "Vectors"

    @classmethod
    def of(cls, encoder: Encoder) -> "Yardstick":
        tasks = encoder.queries(list(PAIRS))
        yardstick = cls.from_rows(np.concatenate([tasks, encoder.passages([*PAIRS.values(), *DECOYS])]))
        own, others = yardstick._cosines()
        if own.mean() - others.mean() <= others.std() / 2 + 1e-4:
            raise ModelError("gives vectors that do not tell related texts from unrelated ones")
        return yardstick

    @classmethod
    def from_rows(cls, rows: "Vectors") -> "Yardstick":
        return cls(*np.split(rows, [len(PAIRS), 2 * len(PAIRS)]))

    def likeness(self, queries: "Vectors", passages: "Vectors") -> "Vectors":
        """By passage and query. Some texts are near everything, so each side is held against its own chance."""
        own, others = self._cosines()
        chance = others.mean()
        of_queries = np.maximum(queries @ self.lessons.mean(axis=0), (queries @ self.decoys.T).max(axis=1))
        # A passage's chance is its cosine with the mean task. Unlike `@`, einsum starts no threads to wait for.
        above = np.einsum("pd,qd->pq", passages, queries - self.tasks.mean(axis=0))
        likeness: Vectors = (above - np.maximum(of_queries - chance, 0)) / (own.mean() - chance)
        return likeness

    def _cosines(self) -> "tuple[Vectors, Vectors]":
        cosines = self.tasks @ self.lessons.T
        return cosines.diagonal(), cosines[~np.eye(len(PAIRS), dtype=bool)]
