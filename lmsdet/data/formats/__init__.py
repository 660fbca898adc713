"""The annotation formats: a module each, and one registry."""

from lmsdet.data.formats import coco, create_ml, cvat, kitti, labelme, tensorflow_csv, voc, yolo, yolo_yaml

# A folder that holds several is read as the first that recognises it.
FORMATS = {
    "yolo": yolo_yaml.FORMAT,
    "coco": coco.FORMAT,
    "voc": voc.FORMAT,
    "kitti": kitti.FORMAT,
    "darknet": yolo.FORMAT,
    "cvat": cvat.FORMAT,
    "labelme": labelme.FORMAT,
    "createml": create_ml.FORMAT,
    "csv": tensorflow_csv.FORMAT,
}
