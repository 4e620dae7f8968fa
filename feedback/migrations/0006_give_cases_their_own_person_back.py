"""Earlier releases wrote whom a verdict was about over the case's own person."""

from typing import Any

from django.db import migrations


def move_to_the_verdicts(apps: Any, schema_editor: Any) -> None:
    cases = apps.get_model("feedback", "Case").objects.filter(verdicts__isnull=False).distinct()
    for case in cases.select_related("attempt"):
        case.verdicts.update(person=case.person_id)
        if case.attempt:
            nearest = case.attempt.candidates.order_by("pk").values_list("person", flat=True).first()
            case.person_id = case.attempt.person_id or nearest
            case.save(update_fields=["person"])


class Migration(migrations.Migration):
    dependencies = [("feedback", "0005_whom_a_verdict_is_about"), ("recognition", "0003_site_revisions")]

    operations = [migrations.RunPython(move_to_the_verdicts, migrations.RunPython.noop)]
