from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("enrollment", "0007_links_end_and_ids_are_remembered")]

    operations = [migrations.RemoveField(model_name="invitation", name="opened")]
