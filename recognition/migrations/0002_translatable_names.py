import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0002_translatable_names"),
        ("enrollment", "0003_translatable_names"),
        ("recognition", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="attempt",
            options={
                "ordering": ["-created"],
                "permissions": [("use_workbench", "Can use the workbench")],
                "verbose_name": "attempt",
                "verbose_name_plural": "attempts",
            },
        ),
        migrations.AlterModelOptions(
            name="label",
            options={"ordering": ["-pk"], "verbose_name": "label", "verbose_name_plural": "labels"},
        ),
        migrations.AlterField(
            model_name="attempt",
            name="capture",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="attempt",
                to="capture.capture",
                verbose_name="capture",
            ),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="created",
            field=models.DateTimeField(db_index=True, default=django.utils.timezone.now, verbose_name="created"),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="hint",
            field=models.CharField(blank=True, max_length=200, verbose_name="hint"),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="kind",
            field=models.CharField(
                choices=[("verification", "Verification"), ("identification", "Identification")],
                max_length=14,
                verbose_name="kind",
            ),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="operator",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="operator",
            ),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="outcome",
            field=models.CharField(
                choices=[
                    ("match", "Match"),
                    ("no_match", "No match"),
                    ("review", "Needs review"),
                    ("unusable", "Unusable"),
                ],
                max_length=8,
                verbose_name="outcome",
            ),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="person",
            field=models.ForeignKey(
                db_index=False,
                help_text="Who was claimed, or who was identified.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                to="enrollment.person",
                verbose_name="person",
            ),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="sensor",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="capture.sensor",
                verbose_name="sensor",
            ),
        ),
        migrations.AlterField(
            model_name="label",
            name="author",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="author",
            ),
        ),
        migrations.AlterField(
            model_name="label",
            name="created",
            field=models.DateTimeField(auto_now_add=True, verbose_name="created"),
        ),
        migrations.AlterField(
            model_name="label",
            name="person",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="enrollment.person", verbose_name="person"
            ),
        ),
        migrations.AlterField(
            model_name="label",
            name="side",
            field=models.CharField(
                blank=True, choices=[("left", "Left"), ("right", "Right")], max_length=5, verbose_name="side"
            ),
        ),
    ]
