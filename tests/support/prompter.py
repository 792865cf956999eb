"""A user at a terminal, who gives prepared answers."""

from contextlib import nullcontext


class ScriptedPrompter:
    interactive = True

    def __init__(self, *answers):
        self.answers, self.questions, self.warnings = list(answers), [], []
        self.warn = self.warnings.append

    def confirm(self, question):
        self.questions.append(question)
        return self.answers.pop(0)

    secret = confirm

    def review_keys(self, keys):
        """The answer is True for all, False for none, or the hosts to trust."""
        answer = self.confirm("\n".join(map(" ".join, keys)))
        if isinstance(answer, bool):
            return keys if answer else []
        return [key for key in keys if key.host.split()[0] in answer]

    def use_terminal(self, reason):
        return nullcontext(False)
