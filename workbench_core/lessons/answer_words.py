"""What a student reads while saving their answers. A lesson's `[words]` may replace each."""

ANSWER_WORDS = {
    "answers_save": "Save my answers",
    "answers_ask_name": "Your name, as your teacher knows it. You may leave it empty.",
    "answers_contents": (
        "The file holds your name, your first guesses, and what this computer measured. "
        "Nothing is sent anywhere."
    ),
    "answers_kind": "Answers",
    "answers_forget": (
        "This deletes your name and all your answers from this computer, so that another student "
        "can begin. The files that you have saved stay."
    ),
    "answers_continue": "Continue",
    "answers_cancel": "Cancel",
    "answers_saved": "Your answers are saved in {file}. Hand that file in to your teacher.",
    "answers_none": "There are no answers to save yet. Guess an answer, and run its race.",
    "answers_finished": "You have finished this lesson. Save your answers to hand them in.",
}
