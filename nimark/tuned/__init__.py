"""The architecture that `finetune` makes: a NiMark model behind a restorer for one bench."""
