"""The student's copies of lessons that were handed out."""

import os
import shutil

import pytest
from PIL import Image

from workbench_core.errors import InputError
from workbench_core.lessons.authoring import default_question
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.handed_out import handed_out_lessons
from workbench_core.lessons.identity import lesson_identity
from workbench_core.lessons.keeping import Kept, keep_lesson
from workbench_core.lessons.markup import picture_files
from workbench_core.spec.experiment import user_code


def write(path, title="Rates", question="Which?", day=1, more=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'title = "{title}"\n{more}\n[[rounds]]\nquestion = "{question}"\n', "utf-8")
    os.utime(path, (day * 86400, day * 86400))
    return path


def keep(path):
    return keep_lesson(path, load_lesson(path))


def questions_kept():
    return [load_lesson(each.path).rounds[0].options.question for each in handed_out_lessons()]


def test_a_newer_version_replaces_the_copy_and_an_older_one_does_not(tmp_path):
    first = write(tmp_path / "week.lesson")
    assert [keep(first), keep(first)] == [Kept.ADDED, Kept.ALREADY_THERE]
    assert keep(write(tmp_path / "week (1).lesson", question="Mended?", day=2)) is Kept.REPLACED
    assert keep(first) is Kept.OLDER
    assert questions_kept() == ["Mended?"]


def test_lessons_that_share_only_a_title_or_a_file_name_both_stay(tmp_path):
    keep(write(tmp_path / "week.lesson"))
    keep(write(tmp_path / "week.lesson", "Depth", "Deeper?", day=2))
    keep(write(tmp_path / "other.lesson", "Rates", "Faster?", day=3))
    assert questions_kept() == ["Faster?", "Deeper?", "Which?"]
    handed_out_lessons()[1].remove()
    assert questions_kept() == ["Faster?", "Which?"]


def test_a_question_or_title_that_nobody_wrote_does_not_make_two_lessons_one(tmp_path):
    question = default_question("val/accuracy", "higher")
    lessons = [("one", "Digits"), ("two", "Digits"), *2 * [("untitled", "Untitled lesson")]]
    for day, (name, title) in enumerate(lessons, 1):
        path = write(tmp_path / f"{name}.lesson", title, question, day, f"experiment.seed = {day}")
        assert keep(path) is Kept.ADDED


def test_the_files_beside_a_lesson_survive_with_it_and_its_code_stays_untrusted(tmp_path):
    more = 'format = 2\ntext = "![A dot](pictures/dot.png)"\nexperiment.model.source = "net.py:Net"'
    source = write(tmp_path / "usb" / "week.lesson", more=more)
    (source.parent / "net.py").write_text("class Net: ...  # Handed out.\n")
    (source.parent / "pictures").mkdir()
    Image.new("RGB", (4, 4)).save(source.parent / "pictures" / "dot.png")
    identity = lesson_identity(load_lesson(source))
    keep(source)
    shutil.rmtree(source.parent)
    (copy,) = handed_out_lessons()
    lesson = load_lesson(copy.path)
    assert lesson_identity(lesson) == identity == copy.about.identity
    assert [path.is_file() for path in picture_files(lesson).values()] == [True]
    assert [path.name for path in user_code.untrusted(lesson.python_files())] == ["net.py"]


def test_a_version_that_cannot_be_copied_leaves_the_earlier_one(tmp_path):
    keep(write(tmp_path / "week.lesson"))
    more = 'experiment.data.source = "./gone.csv"'
    with pytest.raises(InputError, match=r"gone\.csv"):
        keep(write(tmp_path / "week.lesson", question="New?", day=2, more=more))
    assert questions_kept() == ["Which?"]


def test_a_damaged_copy_is_left_out_until_its_lesson_is_opened_again(tmp_path):
    source = write(tmp_path / "week.lesson")
    keep(source)
    handed_out_lessons()[0].path.with_name("about.json").write_text("[")
    assert handed_out_lessons() == []
    assert keep(source) is Kept.ADDED
