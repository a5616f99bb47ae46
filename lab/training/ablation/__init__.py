"""The paper's ablations: variants of a recipe, trained alike and scored on the same captures."""
