import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("capture", "0002_translatable_names"),
        ("enrollment", "0002_match_policy"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="calibration",
            options={"ordering": ["-pk"], "verbose_name": "calibration", "verbose_name_plural": "calibrations"},
        ),
        migrations.AlterModelOptions(
            name="importresult",
            options={"ordering": ["pk"], "verbose_name": "import result", "verbose_name_plural": "import results"},
        ),
        migrations.AlterModelOptions(
            name="matchpolicy",
            options={"verbose_name": "match policy", "verbose_name_plural": "match policy"},
        ),
        migrations.AlterModelOptions(
            name="person",
            options={
                "ordering": ["-created"],
                "permissions": [("export_person", "Can export a person's references")],
                "verbose_name": "person",
                "verbose_name_plural": "people",
            },
        ),
        migrations.AlterModelOptions(
            name="reference",
            options={
                "ordering": ["pk"],
                "permissions": [("override_quality", "Can enroll an eye that fails the quality rules")],
                "verbose_name": "reference",
                "verbose_name_plural": "references",
            },
        ),
        migrations.AlterField(
            model_name="importresult",
            name="file",
            field=models.TextField(verbose_name="file"),
        ),
        migrations.AlterField(
            model_name="importresult",
            name="message",
            field=models.TextField(blank=True, verbose_name="message"),
        ),
        migrations.AlterField(
            model_name="importresult",
            name="outcome",
            field=models.CharField(max_length=40, verbose_name="outcome"),
        ),
        migrations.AlterField(
            model_name="importresult",
            name="person",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, to="enrollment.person", verbose_name="person"
            ),
        ),
        migrations.AlterField(
            model_name="person",
            name="created",
            field=models.DateTimeField(
                db_index=True, default=django.utils.timezone.now, editable=False, verbose_name="created"
            ),
        ),
        migrations.AlterField(
            model_name="person",
            name="last_contact",
            field=models.DateField(
                default=django.utils.timezone.localdate, editable=False, verbose_name="last contact"
            ),
        ),
        migrations.AlterField(
            model_name="person",
            name="suspended",
            field=models.BooleanField(
                default=False, help_text="A suspended person never matches.", verbose_name="suspended"
            ),
        ),
        migrations.AlterField(
            model_name="reference",
            name="capture",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT, to="capture.capture", verbose_name="capture"
            ),
        ),
        migrations.AlterField(
            model_name="reference",
            name="confirmed",
            field=models.BooleanField(
                default=True,
                help_text="One sent through a link matches no one until confirmed.",
                verbose_name="confirmed",
            ),
        ),
        migrations.AlterField(
            model_name="reference",
            name="created",
            field=models.DateTimeField(default=django.utils.timezone.now, verbose_name="created"),
        ),
        migrations.AlterField(
            model_name="reference",
            name="created_by",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="created by",
            ),
        ),
        migrations.AlterField(
            model_name="reference",
            name="learned",
            field=models.BooleanField(
                default=False, help_text="Added by an expert's verdict, not at enrollment.", verbose_name="learned"
            ),
        ),
        migrations.AlterField(
            model_name="reference",
            name="person",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="references",
                to="enrollment.person",
                verbose_name="person",
            ),
        ),
        migrations.AlterField(
            model_name="reference",
            name="side",
            field=models.CharField(
                blank=True, choices=[("left", "Left"), ("right", "Right")], max_length=5, verbose_name="side"
            ),
        ),
    ]
