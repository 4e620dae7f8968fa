import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0004_forget_foundations_models"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="SiteRevision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(blank=True, max_length=32)),
                ("version", models.CharField(max_length=40)),
                ("fmr", models.FloatField(default=1e-06)),
                ("fpir", models.FloatField(default=0.001)),
                ("cautions", models.JSONField(default=dict)),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("upgrade", "A new release"),
                            ("calibration", "Calibration"),
                            ("promotion", "A promoted model"),
                            ("policy", "Match policy"),
                            ("quality", "Quality rules"),
                            ("undo", "Undo"),
                        ],
                        max_length=12,
                    ),
                ),
                ("effect", models.JSONField(default=dict)),
                ("created", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                (
                    "author",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="author",
                    ),
                ),
                (
                    "previous",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="capture.siterevision",
                    ),
                ),
                (
                    "quality",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="capture.qualityrevision"
                    ),
                ),
                (
                    "undoes",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="undone_by",
                        to="capture.siterevision",
                    ),
                ),
            ],
            options={
                "verbose_name": "site revision",
                "verbose_name_plural": "site revisions",
                "ordering": ["-pk"],
            },
        ),
    ]
