import re
from typing import Any

from django.db import migrations

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
SUBJECTS = {"attempt": "recognition.Attempt", "case": "feedback.Case", "person": "enrollment.Person"}


def tie_or_delete(apps: Any, schema_editor: Any) -> None:
    """What can't be tied is a refusal or an enrolled file, and repeating either adds nothing."""
    answers = apps.get_model("irisweb.StoredAnswer").objects
    for key, body in list(answers.filter(status__lt=400).values_list("pk", "body")):
        for field, model in SUBJECTS.items():
            if subject := apps.get_model(model).objects.filter(pk__in=ID.findall(body)).first():
                answers.filter(pk=key).update(**{field: subject})
                break
    answers.filter(attempt=None, case=None, person=None).delete()


class Migration(migrations.Migration):
    dependencies = [("irisweb", "0003_tie_answers_to_their_subjects")]

    operations = [migrations.RunPython(tie_or_delete, migrations.RunPython.noop)]
