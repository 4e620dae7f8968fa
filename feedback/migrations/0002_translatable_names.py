import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("enrollment", "0003_translatable_names"),
        ("feedback", "0001_initial"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="case",
            options={"ordering": ["created"], "verbose_name": "case", "verbose_name_plural": "cases"},
        ),
        migrations.AlterModelOptions(
            name="suggestion",
            options={
                "ordering": ["-corrected", "pk"],
                "verbose_name": "suggestion",
                "verbose_name_plural": "suggestions",
            },
        ),
        migrations.AlterField(
            model_name="case",
            name="created",
            field=models.DateTimeField(auto_now_add=True, verbose_name="created"),
        ),
        migrations.AlterField(
            model_name="case",
            name="note",
            field=models.TextField(blank=True, verbose_name="note"),
        ),
        migrations.AlterField(
            model_name="case",
            name="person",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, to="enrollment.person", verbose_name="person"
            ),
        ),
        migrations.AlterField(
            model_name="case",
            name="reason",
            field=models.CharField(
                choices=[
                    ("review", "Too close to call"),
                    ("reported", "Reported as wrong"),
                    ("duplicate", "Suspected duplicate"),
                    ("failures", "Repeated failures"),
                    ("sample", "Random sample"),
                ],
                max_length=10,
                verbose_name="reason",
            ),
        ),
    ]
