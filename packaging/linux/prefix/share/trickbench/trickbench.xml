<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-trickbench-experiment">
    <comment>Trickbench experiment</comment>
    <sub-class-of type="text/plain"/>
    <icon name="trickbench"/>
    <glob pattern="*.trickbench"/>
  </mime-type>
  <mime-type type="application/x-trickbench-lesson">
    <comment>Trickbench lesson</comment>
    <icon name="trickbench"/>
    <glob pattern="*.lesson"/>
  </mime-type>
</mime-info>
