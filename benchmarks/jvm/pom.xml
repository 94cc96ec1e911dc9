<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>isoline.benchmarks</groupId>
  <artifactId>contenders</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <!-- The two jobs need different versions of Kafka's client. -->
  <modules>
    <module>common</module>
    <module>streams</module>
    <module>flink</module>
  </modules>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all,-path,-classfile</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <violationSeverity>warning</violationSeverity>
          <checkstyleRules>
            <module name="Checker">
              <module name="LineLength"><property name="max" value="120"/></module>
              <module name="TreeWalker">
                <module name="AvoidStarImport"/>
                <module name="EmptyCatchBlock"/>
                <module name="Indentation"/>
                <module name="MissingSwitchDefault"/>
                <module name="NeedBraces"/>
                <module name="UnusedImports"/>
                <module name="UnusedLocalVariable"/>
              </module>
            </module>
          </checkstyleRules>
        </configuration>
        <executions>
          <execution><phase>validate</phase><goals><goal>check</goal></goals></execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <executions>
          <execution><phase>package</phase><goals><goal>copy-dependencies</goal></goals></execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
