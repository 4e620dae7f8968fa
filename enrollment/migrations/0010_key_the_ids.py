import unicodedata
from typing import Any

from django.db import migrations, models


def fill(apps: Any, schema_editor: Any) -> None:
    people = apps.get_model("enrollment", "Person").objects
    people.update(changed=models.F("created"))
    rows = [
        (unicodedata.normalize("NFC", external_id.strip()).casefold(), external_id)
        for external_id in people.values_list("external_id", flat=True)
    ]
    with schema_editor.connection.cursor() as cursor:
        cursor.executemany("UPDATE enrollment_person SET id_key = %s WHERE external_id = %s", rows)


class Migration(migrations.Migration):
    dependencies = [("enrollment", "0009_collections_and_more")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
