"""The words that only the handout says. It takes its others from the player."""

HANDOUT_WORDS = {
    "handout_answers": "Answers",
    "handout_seed": "Seed {seed}",
    "handout_seeds": "{measure}, for each random seed",
    "handout_shortened": "These runs were set to {steps} steps, unlike those of the lesson.",
    "handout_origin": "Measured on {date} with Trickbench {version}, on {machine}.",
}
