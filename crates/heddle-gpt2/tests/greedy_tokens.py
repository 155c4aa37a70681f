"""Prints greedy_tokens.txt: each prompt, and then the tokens that transformers adds to it."""

from transformers import AutoTokenizer, GPT2LMHeadModel

MODEL = "openai-community/gpt2"
PROMPTS = [
    "Hello",
    "The loom was invented in",
    "In a shocking finding, scientists discovered a herd of unicorns living in a remote valley.",
]

tokenizer, model = AutoTokenizer.from_pretrained(MODEL), GPT2LMHeadModel.from_pretrained(MODEL)
for prompt in PROMPTS:
    given = tokenizer(prompt, return_tensors="pt")
    tokens = model.generate(**given, do_sample=False, max_new_tokens=50, eos_token_id=None)  # type: ignore[misc]
    print(prompt)
    print(tokens[0, -50:].tolist())
