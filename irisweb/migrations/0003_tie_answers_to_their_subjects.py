import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("enrollment", "0003_translatable_names"),
        ("feedback", "0002_translatable_names"),
        ("irisweb", "0002_translatable_names"),
        ("recognition", "0002_translatable_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="storedanswer",
            name="attempt",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="recognition.attempt"
            ),
        ),
        migrations.AddField(
            model_name="storedanswer",
            name="case",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="feedback.case"
            ),
        ),
        migrations.AddField(
            model_name="storedanswer",
            name="person",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="enrollment.person"
            ),
        ),
    ]
