"""Reads images with boxes, and perhaps outlines, from COCO, Pascal VOC or YOLO annotations."""
